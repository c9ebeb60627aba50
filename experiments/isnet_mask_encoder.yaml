# @package _global_
# The first stage of IS-Net's feature supervision: an encoder that learns to reproduce masks.
defaults:
  - isnet
  - override /model: isnet_mask_encoder
  - override /test_sets: []

callbacks:
  early_stopping:
    stopping_threshold: 0.99
