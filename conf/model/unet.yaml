# @package _global_
defaults:
  - override /backbone: resnet18
  - override /loss: bce_iou

model:
  _target_: sodlab.models.UNet
  width: 1.0
  widths: [256, 128, 64, 32, 16]

module:
  _target_: sodlab.training.UNetModule
  backbone_lr_scale: 1.0
