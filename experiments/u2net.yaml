# @package _global_
# U²-Net (Qin et al., Pattern Recognition 2020). docs/networks.md lists the departures.
defaults:
  - override /model: u2net
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /augment: hflip_vflip
  - override /optimizer: adam
  - override /scheduler: constant

optimizer:
  lr: 1.0e-3
  weight_decay: 0.0
trainer:
  precision: 32-true
image_size: 320
crop_size: 288
batch_size: 12
epochs: null
max_updates: 600000
val_fraction: 0
checkpoint: last
