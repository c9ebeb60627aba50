# @package _global_
# BASNet (Qin et al., CVPR 2019). docs/departures.md lists the departures from the paper.
defaults:
  - override /model: basnet
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /optimizer: adam
  - override /scheduler: constant

optimizer:
  lr: 1.0e-3
  weight_decay: 0.0
trainer:
  precision: 32-true
image_size: 256
crop_size: 224
batch_size: 8
epochs: null
max_updates: 400000
val_fraction: 0
checkpoint: last
