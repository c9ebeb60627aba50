synthetic_clean:
  _target_: sodlab.data.SyntheticSet
  count: 200
  seed: 1
  condition: clean
