synthetic_fixations:
  _target_: sodlab.data.SyntheticFixations
  count: 200
  seed: 1
  condition: clutter
