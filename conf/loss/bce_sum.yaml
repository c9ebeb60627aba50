_target_: sodlab.losses.WeightedSum
terms:
  bce_sum:
    _target_: sodlab.losses.BCE
    weight: 1.0
    reduction: sum
