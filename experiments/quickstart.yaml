# @package _global_
# A small UNet on generated scenes. It needs no download and no account.
defaults:
  - override /dataset: synthetic
  - override /test_sets: [synthetic_clean, synthetic_clutter, synthetic_camouflage]

backbone:
  pretrained: false
model:
  widths: [64, 32, 32, 16, 16]
# They also narrow InSPyReNet and BiRefNet. A model that takes no widths goes without.
meant_for:
  model.widths: sodlab.models.UNet
optimizer:
  lr: 3.0e-3
image_size: 64
epochs: 4
