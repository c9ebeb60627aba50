defaults:
  - bce

terms:
  dice:
    _target_: sodlab_example.Dice
    weight: 1.0
    smoothing: 1.0
