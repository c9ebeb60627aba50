# DeVries and Taylor, 2017. The hole has the area that GridMask erases, and ImageNet's mean colour.
_target_: sodlab.augment.Policy
name: cutout
steps:
  - _target_: sodlab.augment.Albumentations
    transform: CoarseDropout
    arguments:
      num_holes_range: [1, 1]
      hole_height_range: [0.4, 0.4]
      hole_width_range: [0.4, 0.4]
      fill: [124, 116, 104]
      p: 0.5
