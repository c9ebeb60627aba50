# @package _global_
# InSPyReNet (Kim et al., ACCV 2022) on Res2Net-50. docs/networks.md lists the departures.
defaults:
  - override /model: inspyrenet
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /augment: inspyrenet
  - override /optimizer: adam
  - override /scheduler: capped_poly

optimizer:
  lr: 1.0e-4
  weight_decay: 0.0
module:
  backbone_lr_scale: 0.1
trainer:
  precision: 32-true
image_size: 384
batch_size: 6
epochs: 60
val_fraction: 0
checkpoint: last
