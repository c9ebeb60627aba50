# @package _global_
defaults:
  - override /backbone: swin_t
  - override /loss: birefnet

model:
  _target_: sodlab.models.BiRefNet
  width: 1.0
  widths: [64, 64, 64, 64, 64]
  tile_order: colour_first

module:
  _target_: sodlab.training.BiRefNetModule
  backbone_lr_scale: 1.0
  finetuning: 0.0
  procedure:
    _target_: sodlab.training.PredictionProcedure
    input_resize: antialiased
    resized: saliency
    map_resize: corners
    min_max: null
    rounding: down
