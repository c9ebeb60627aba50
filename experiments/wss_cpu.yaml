# @package _global_
# WSS on a frozen ResNet-18, which learns from the ImageNet classes in DUTS-TR's names on a CPU.
defaults:
  - override /dataset: duts_tags
  - override /test_sets: [ecssd]
  - override /model: wss
  - override /loss: bce_iou

backbone:
  freeze: true
model:
  width: 0.25
optimizer:
  lr: 5.0e-3
trainer:
  precision: 32
image_size: 160
epochs: 3
