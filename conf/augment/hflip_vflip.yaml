# Qin et al., Pattern Recognition 2020 (U²-Net).
_target_: sodlab.augment.Policy
name: hflip_vflip
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.Albumentations
    transform: VerticalFlip
    arguments: {p: 0.5}
