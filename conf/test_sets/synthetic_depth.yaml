synthetic_depth:
  _target_: sodlab.data.SyntheticDepth
  count: 200
  seed: 1
