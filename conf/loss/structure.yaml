_target_: sodlab.losses.WeightedSum
terms:
  structure:
    _target_: sodlab.losses.Structure
    weight: 1.0
    weighted_bce: true
