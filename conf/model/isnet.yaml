# @package _global_
defaults:
  - override /backbone: none
  - override /loss: bce

model:
  _target_: sodlab.models.ISNet
  width: 1.0

module:
  _target_: sodlab.training.ISNetModule
  mask_encoder: null
  # The authors' test, on the resize that training uses.
  procedure:
    _target_: sodlab.training.PredictionProcedure
    input_resize: antialiased
    resized: saliency
    map_resize: bilinear
    min_max: after_resize
    rounding: down
