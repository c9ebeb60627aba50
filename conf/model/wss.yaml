# @package _global_
# WSS (Wang et al., CVPR 2017) learns from the layer `tags`.
defaults:
  - override /backbone: resnet18
  - override /loss: bce

model:
  _target_: sodlab.models.WSS
  width: 1.0
  foreground_stride: 32
  stride: 4

module:
  _target_: sodlab.training.WSSModule
  backbone_lr_scale: 0.1
  tag_stage: 0.4
  threshold: 0.53
  smoothing: 100.0
  absent_weight: 0.02
  sparsity: 1.0e-5
  most_tags: 1000
  label_size: 64
  # Its distances are in pixels of label_size.
  refiner:
    _target_: sodlab.inference.DenseCRF
    iterations: 5
    smoothness_weight: 1.0
    smoothness_sigma: 1.0
    appearance_weight: 4.0
    appearance_sigma: 24.0
    colour_sigma: 13.0

# Choosing a checkpoint would take masks.
val_fraction: 0
checkpoint: last
