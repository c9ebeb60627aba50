# That of InSPyReNet's recipe.
_target_: sodlab.augment.Policy
name: inspyrenet
steps:
  - _target_: sodlab.augment.Albumentations
    transform: Affine
    arguments: {scale: [0.75, 1.25], keep_ratio: true, p: 0.5}
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.Albumentations
    transform: Rotate
    arguments: {limit: [-10, 10], p: 0.5}
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments: {contrast: [1.0, 1.1], brightness: 0, saturation: 0, hue: 0, p: 0.5}
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments: {brightness: [1.0, 1.1], contrast: 0, saturation: 0, hue: 0, p: 0.5}
  - _target_: sodlab.augment.Kornia
    transform: RandomSharpness
    arguments: {sharpness: [1.0, 1.1], p: 0.5}
