# @package _global_
defaults:
  - override /backbone: resnet18
  - override /loss: bce_dice

model:
  _target_: sodlab_example.FPN
  channels: 32

module:
  _target_: sodlab.training.SaliencyModule
