_target_: sodlab.augment.Policy
name: gridmask_hflip
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.GridMask
    probability: 0.5
    keep: 0.6
    min_period: 0.32
    max_period: 0.75
    max_angle: 0
