# @package _global_
defaults:
  - override /backbone: none
  - override /loss: bce

model:
  _target_: sodlab.models.U2Net
  width: 1.0

module:
  _target_: sodlab.training.SaliencyModule
  # The authors' test, on the resize that training uses.
  procedure:
    _target_: sodlab.training.PredictionProcedure
    input_resize: antialiased
    resized: levels
    map_resize: antialiased
    min_max: before_resize
    rounding: down
