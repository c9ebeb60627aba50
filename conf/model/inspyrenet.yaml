# @package _global_
defaults:
  - override /backbone: inspyrenet_res2net50
  - override /loss: inspyrenet

model:
  _target_: sodlab.models.InSPyReNet
  width: 1.0
  widths: [64, 64, 64, 64, 64]
  base_size: ${image_size}

module:
  _target_: sodlab.training.InSPyReNetModule
  backbone_lr_scale: 1.0
  pyramid_blending: false
  procedure:
    _target_: sodlab.training.PredictionProcedure
    input_resize: antialiased
    resized: saliency
    map_resize: corners
    min_max: before_resize
    rounding: down
