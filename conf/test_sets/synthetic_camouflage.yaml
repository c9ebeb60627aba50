synthetic_camouflage:
  _target_: sodlab.data.SyntheticSet
  count: 200
  seed: 3
  condition: camouflage
