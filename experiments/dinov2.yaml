# @package _global_
# dinov2_cpu at full size for one GPU: DINOv2-B, tuned throughout, on all of DUTS-TR.
# It has not been run, so its settings are a starting point.
defaults:
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /augment: zoom_colour_hflip
  - override /backbone: dinov2_base
  - override /loss: structure

backbone:
  layer_decay: 0.8
module:
  backbone_lr_scale: 0.05
optimizer:
  lr: 5.0e-4
image_size: 512
batch_size: 16
epochs: 20
val_fraction: 0.05
