synthetic_depth:
  _target_: sodlab.data.SyntheticDepth
  count: 100
  seed: 1
