# As in the authors' code, whose BCE is not weighted by pixel.
_target_: sodlab.losses.WeightedSum
terms:
  structure:
    _target_: sodlab.losses.Structure
    weight: 1.0
    weighted_bce: false
output_weights: [0.5, 0.5, 0.5, 0.25, 0.125, 0.0625]
