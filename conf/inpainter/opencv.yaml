_target_: sodlab.augment.OpenCVInpainter
radius: 3
