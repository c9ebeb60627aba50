_target_: sodlab.augment.Policy
name: hflip
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
