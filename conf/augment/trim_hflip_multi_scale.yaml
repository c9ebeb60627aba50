# Wei et al., AAAI 2020 (F3Net).
_target_: sodlab.augment.Policy
name: trim_hflip_multi_scale
steps:
  - _target_: sodlab.augment.RandomTrim
    max_share: 0.125
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.MultiScale
    factors: [0.636, 0.727, 0.818, 0.909, 1.0]
    multiple_of: 32
