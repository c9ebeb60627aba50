# @package _global_
# A small UNet on generated scenes, where only motion tells the object from a decoy.
# Its controls: sodlab train -m experiment=quickstart_video fusion=two_streams,channels,none
defaults:
  - override /dataset: synthetic_clips
  - override /test_sets: [synthetic_clips]
  - override /backbone: resnet_tiny
  - override /inputs: flow
  - override /fusion: two_streams

backbone:
  pretrained: false
model:
  widths: [32, 16, 16, 16, 8]
meant_for:
  model.widths: sodlab.models.UNet
optimizer:
  lr: 1.0e-2
image_size: 64
batch_size: 8
epochs: 2
