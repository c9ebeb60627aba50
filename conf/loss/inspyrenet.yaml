_target_: sodlab.losses.WeightedSum
terms:
  boundary_bce:
    _target_: sodlab.losses.BoundaryBCE
    weight: 1.0
  pixel_iou:
    _target_: sodlab.losses.PixelIoU
    weight: 1.0
