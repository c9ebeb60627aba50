synthetic_clutter:
  _target_: sodlab.data.SyntheticSet
  count: 200
  seed: 2
  condition: clutter
