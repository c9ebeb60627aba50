# @package _global_
# Six policies where the network overfits: few images and many epochs. See docs/study.md.
defaults:
  - duts_cpu
  - _self_

model:
  widths: [64, 32, 16, 16]
image_size: 64
# Of 2,000 images, 400 for validation and 96 for training. On all of DUTS-TR, set
# train_fraction=0.0114 for as many.
val_fraction: 0.2
train_fraction: 0.06
epochs: 100
# As in the papers. Choosing an epoch on four times the training images would hide the overfitting.
checkpoint: last
trainer:
  check_val_every_n_epoch: 25

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      augment: none, hflip, gridmask_hflip, ida_hflip, [copy_paste, hflip], strong
      seed: 0,1,2,3,4
