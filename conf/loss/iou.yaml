_target_: sodlab.losses.WeightedSum
terms:
  iou:
    _target_: sodlab.losses.IoU
    weight: 1.0
