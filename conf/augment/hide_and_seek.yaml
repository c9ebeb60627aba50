# Singh and Lee, ICCV 2017.
_target_: sodlab.augment.Policy
name: hide_and_seek
steps:
  - _target_: sodlab.augment.HideAndSeek
    probability: 0.5
    divisions: 4
    hide: 0.5
