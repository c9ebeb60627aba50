_target_: sodlab.augment.Policy
name: color_jitter
steps:
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments:
      brightness: 0.4
      contrast: 0.4
      saturation: 0.4
      hue: 0.1
      p: 0.8
