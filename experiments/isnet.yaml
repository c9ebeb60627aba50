# @package _global_
# IS-Net (Qin et al., ECCV 2022). For feature supervision, add module.mask_encoder=FILE.
defaults:
  - override /model: isnet
  - override /dataset: dis5k
  - override /test_sets: [dis_vd, dis_te1, dis_te2, dis_te3, dis_te4]
  - override /optimizer: adam
  - override /scheduler: constant
  - override /callbacks: [early_stopping]

optimizer:
  lr: 1.0e-3
  weight_decay: 0.0
trainer:
  precision: 32-true
  check_val_every_n_epoch: 6  # about 2,000 updates
callbacks:
  early_stopping:
    patience: 20
image_size: 1024
batch_size: 8
epochs: 3000
monitor: max_f
