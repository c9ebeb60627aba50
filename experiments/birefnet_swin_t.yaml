# @package _global_
# BiRefNet (Zheng et al., CAAI AIR 2024) on Swin-T. docs/networks.md lists the departures.
defaults:
  - override /model: birefnet
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /augment: birefnet
  - override /optimizer: adamw
  - override /scheduler: constant

optimizer:
  lr: 1.4142e-5  # 1e-5 × √(batch / 4)
  weight_decay: 0.01
module:
  finetuning: 0.1333333  # the last 20 of 150 epochs
meant_for:
  module.finetuning: sodlab.training.BiRefNetModule
trainer:
  precision: bf16-mixed
image_size: 1024
batch_size: 8
epochs: 150
val_fraction: 0
checkpoint: last
