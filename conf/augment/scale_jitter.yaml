# Ghiasi et al., CVPR 2021, between their standard (0.8 to 1.25) and large (0.1 to 2) ranges.
_target_: sodlab.augment.Policy
name: scale_jitter
steps:
  - _target_: sodlab.augment.ScaleJitter
    probability: 1
    min_scale: 0.5
    max_scale: 1.5
