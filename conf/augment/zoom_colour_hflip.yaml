# Flips, zooms with shifts, and colour jitter. The DINOv2 experiments train with it.
_target_: sodlab.augment.Policy
name: zoom_colour_hflip
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.Albumentations
    transform: Affine
    arguments: {scale: [0.6, 1.2], translate_percent: [-0.1, 0.1], keep_ratio: true, p: 0.6}
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments: {brightness: 0.3, contrast: 0.3, saturation: 0.3, hue: 0.03, p: 0.6}
