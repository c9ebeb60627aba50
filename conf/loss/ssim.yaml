_target_: sodlab.losses.WeightedSum
terms:
  ssim:
    _target_: sodlab.losses.SSIM
    weight: 1.0
