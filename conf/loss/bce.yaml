_target_: sodlab.losses.WeightedSum
terms:
  bce:
    _target_: sodlab.losses.BCE
    weight: 1.0
