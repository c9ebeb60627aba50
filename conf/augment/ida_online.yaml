# Not from the paper. It begins with the paper's even mix, and ends on photographs alone.
_target_: sodlab.augment.Policy
name: ida_online
steps: []
composites:
  _target_: sodlab.augment.OnlineComposites
  method:
    _target_: sodlab.augment.IDA
  inpainter: ${inpainter}
  share:
    _target_: sodlab.augment.LinearSchedule
    start: 0.5
    end: 0
