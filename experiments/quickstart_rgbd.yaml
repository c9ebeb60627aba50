# @package _global_
# A small UNet on generated scenes, where only depth tells the object from a decoy.
# Its controls: sodlab train -m experiment=quickstart_rgbd fusion=two_streams,channels,none
defaults:
  - override /dataset: synthetic_depth
  - override /test_sets: [synthetic_depth]
  - override /inputs: depth
  - override /fusion: two_streams

backbone:
  pretrained: false
model:
  widths: [64, 32, 32, 16, 16]
meant_for:
  model.widths: sodlab.models.UNet
optimizer:
  lr: 3.0e-3
image_size: 64
epochs: 3
