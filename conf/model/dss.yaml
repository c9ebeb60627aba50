# @package _global_
defaults:
  - override /backbone: vgg16
  - override /loss: bce_sum

model:
  _target_: sodlab.models.DSS
  width: 1.0

module:
  _target_: sodlab.training.DSSModule
  backbone_lr_scale: 1.0
  bias_lr_scale: 1.0
  score_lr_scale: 1.0
