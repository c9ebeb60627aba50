# Zhong et al., AAAI 2020.
_target_: sodlab.augment.Policy
name: random_erasing
steps:
  - _target_: sodlab.augment.Albumentations
    transform: Erasing
    arguments:
      scale: [0.02, 0.4]
      ratio: [0.3, 3.33]
      fill: random
      p: 0.5
