synthetic_clips:
  _target_: sodlab.data.SyntheticClips
  count: 40
  seed: 1
