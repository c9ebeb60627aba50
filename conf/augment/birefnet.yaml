# That of BiRefNet's recipe.
_target_: sodlab.augment.Policy
name: birefnet
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.Albumentations
    transform: Rotate
    arguments: {limit: [-15, 15], p: 0.2}
  - _target_: sodlab.augment.Albumentations
    transform: ColorJitter
    arguments: {brightness: 0.5, contrast: 0.5, saturation: 1.0, hue: 0, p: 1}
  - _target_: sodlab.augment.Kornia
    transform: RandomSharpness
    arguments: {sharpness: [0.0, 3.0], p: 1}
  - _target_: sodlab.augment.Kornia
    transform: RandomSaltAndPepperNoise
    arguments: {amount: [0.0015, 0.0015], salt_vs_pepper: [0.5, 0.5], p: 1}
