scales:
  _target_: sodlab.inference.Scales
  factors: [0.75, 1.0, 1.25]
