# Flips, slight zooms and shifts, and strong colour jitter: the winner of the search in docs/study.md.
_target_: sodlab.augment.Policy
name: strong
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.Albumentations
    transform: Affine
    arguments:
      scale: [0.9, 1.1]
      translate_percent: [-0.05, 0.05]
      keep_ratio: true
      border_mode: 4  # OpenCV's BORDER_REFLECT_101
      p: 0.8
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments: {brightness: 0.5, contrast: 0.5, saturation: 0.5, hue: 0.2, p: 0.8}
