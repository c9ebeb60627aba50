# @package _global_
# policy_study's question on all of DUTS-TR, for GPUs.
# It has not been run, so its settings are a starting point.
defaults:
  - policy_study
  - override /backbone: resnet50
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - _self_

model:
  widths: [256, 128, 64, 32, 16]
image_size: 256
val_fraction: 0.05
train_fraction: 1.0
epochs: 50
trainer:
  check_val_every_n_epoch: 5
