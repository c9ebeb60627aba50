# @package _global_
# A small PoolNet, trained on generated scenes and, jointly, on the outlines in others.
defaults:
  - override /dataset: synthetic
  - override /test_sets: [synthetic_clean, synthetic_clutter, synthetic_camouflage]
  - override /model: poolnet_edges
  - override /edge_set: synthetic

dataset:
  count: 400
backbone:
  name: test_resnet
  pretrained: false
model:
  width: 0.125
  freeze_norms: false
module:
  backbone_lr_scale: 2.0
optimizer:
  lr: 2.0e-3
image_size: 64
batch_size: 4
epochs: 2
