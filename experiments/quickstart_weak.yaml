# @package _global_
# WSS on generated scenes, told only each object's hue. It needs no download and no account.
defaults:
  - override /dataset: synthetic_tags
  - override /test_sets: [synthetic_tags]
  - override /model: wss
  - override /loss: bce_iou

backbone:
  name: test_resnet
  pretrained: false
model:
  width: 0.25
  foreground_stride: 8
  stride: 2
module:
  backbone_lr_scale: 1.0
  absent_weight: 1.0
  threshold: 0.65
optimizer:
  lr: 5.0e-3
image_size: 64
epochs: 4
