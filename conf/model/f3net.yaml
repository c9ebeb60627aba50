# @package _global_
defaults:
  - override /backbone: resnet50_tv
  - override /loss: f3net

model:
  _target_: sodlab.models.F3Net
  width: 1.0

module:
  _target_: sodlab.training.F3NetModule
  backbone_lr_scale: 1.0
  # The authors' test, on the resize that training uses.
  procedure:
    _target_: sodlab.training.PredictionProcedure
    input_resize: antialiased
    resized: logits
    map_resize: bilinear
    min_max: null
    rounding: nearest
