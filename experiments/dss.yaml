# @package _global_
# DSS (Hou et al., CVPR 2017). docs/departures.md lists the departures from the paper.
defaults:
  - override /model: dss
  - override /dataset: msra_b
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /optimizer: sgd
  - override /scheduler: step

module:
  bias_lr_scale: 2.0
  score_lr_scale: 0.1
optimizer:
  lr: 1.0e-8  # for a loss that is summed over pixels
  momentum: 0.9
  weight_decay: 5.0e-4
scheduler:
  drop_at: 0.625  # after 7,500 updates
  factor: 0.1
trainer:
  precision: 32-true
  accumulate_grad_batches: 10
image_size: null
batch_size: 1
epochs: null
max_updates: 12000
val_fraction: 0
checkpoint: last
