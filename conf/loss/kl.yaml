# For FixationModule, whose maps are distributions over their pixels.
_target_: sodlab.losses.WeightedSum
terms:
  kl:
    _target_: sodlab.losses.KL
    weight: 1.0
