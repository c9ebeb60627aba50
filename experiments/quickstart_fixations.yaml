# @package _global_
# A small UNet that learns where simulated viewers look. It needs no download and no account.
defaults:
  - override /dataset: synthetic_fixations
  - override /test_sets: [synthetic_fixations]
  - override /loss: kl

backbone:
  pretrained: false
model:
  widths: [32, 32, 16]
# A model that takes no widths goes without.
meant_for:
  model.widths: sodlab.models.UNet
module:
  _target_: sodlab.training.FixationModule
optimizer:
  lr: 3.0e-3
monitor: nss
image_size: 64
epochs: 2
