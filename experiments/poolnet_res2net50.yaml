# @package _global_
# PoolNet (Liu et al., CVPR 2019) on Res2Net-50, without the edge branch.
# docs/departures.md lists the departures from the paper.
defaults:
  - override /model: poolnet
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /optimizer: adam
  - override /scheduler: step

optimizer:
  lr: 5.0e-5
  weight_decay: 5.0e-4  # for a loss that is summed over pixels
scheduler:
  drop_at: 0.6666667  # after 16 of 24 epochs
  factor: 0.1
trainer:
  precision: 32-true
  accumulate_grad_batches: 10
image_size: null
batch_size: 1
epochs: 24
val_fraction: 0
checkpoint: last
