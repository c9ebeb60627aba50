# A side, [H,W], or null for each image's own size.
size:
  _target_: sodlab.inference.InputSize
  image_size: ???
