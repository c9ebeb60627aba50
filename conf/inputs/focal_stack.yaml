focal_stack:
  _target_: sodlab.data.FocalStack
  slices: 12
