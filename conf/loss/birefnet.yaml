_target_: sodlab.losses.WeightedSum
terms:
  bce:
    _target_: sodlab.losses.BCE
    weight: 30.0
  summed_iou:
    _target_: sodlab.losses.SummedIoU
    weight: 0.5
  ssim:
    _target_: sodlab.losses.SSIM
    weight: 5.0
