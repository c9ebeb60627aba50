flip:
  _target_: sodlab.inference.Flip
  horizontal: true
  vertical: false
