# Yun et al., ICCV 2019.
_target_: sodlab.augment.Policy
name: cutmix
steps:
  - _target_: sodlab.augment.CutMix
    probability: 0.5
    alpha: 1
