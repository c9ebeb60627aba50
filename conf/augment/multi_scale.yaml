# F3Net's sizes: at image_size=352 they are 224, 256, 288, 320 and 352.
_target_: sodlab.augment.Policy
name: multi_scale
steps:
  - _target_: sodlab.augment.MultiScale
    factors: [0.636, 0.727, 0.818, 0.909, 1.0]
    multiple_of: 32
