flow:
  _target_: sodlab.data.FrameFlow
