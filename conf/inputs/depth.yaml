depth:
  _target_: sodlab.data.Depth
