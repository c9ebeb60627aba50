_target_: sodlab.augment.Policy
name: ida
steps: []
composites:
  _target_: sodlab.augment.FixedComposites
  method:
    _target_: sodlab.augment.IDA
  inpainter: ${inpainter}
  seed: 22
  originals: 1
  drop: 0
  judge: null
