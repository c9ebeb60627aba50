# @package _global_
defaults:
  - override /backbone: basnet_resnet34
  - override /loss: hybrid

model:
  _target_: sodlab.models.BASNet
  width: 1.0
  refine: true

module:
  _target_: sodlab.training.BASNetModule
  backbone_lr_scale: 1.0
