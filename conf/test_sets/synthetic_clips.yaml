synthetic_clips:
  _target_: sodlab.data.SyntheticClips
  count: 24
  seed: 1
