# GridMask on no image in the first epoch, and on every image in the last.
defaults:
  - ida
  - _self_

name: ida_gridmask_hflip_ramp
steps:
  - _target_: sodlab.augment.HorizontalFlip
    probability: 0.5
  - _target_: sodlab.augment.GridMask
    probability:
      _target_: sodlab.augment.LinearSchedule
      start: 0
      end: 1
    keep: 0.6
    min_period: 0.32
    max_period: 0.75
    max_angle: 0
