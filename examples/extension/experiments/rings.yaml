# @package _global_
# Does shuffling the channels let a network that sees only red rings find rings of any colour?
defaults:
  - override /model: fpn
  - override /dataset: red_rings
  - override /test_sets: [any_rings]
  - override /augment: channel_shuffle
  - override /logger: none

backbone:
  pretrained: false
optimizer:
  lr: 3.0e-3
image_size: 48
epochs: 3
