# @package _global_
# A UNet with two ResNet-50 streams on DAVIS 2016, with optical flow. It is a starting point, and
# no paper's recipe.
defaults:
  - override /dataset: davis2016
  - override /test_sets: [davis2016]
  - override /backbone: resnet50
  - override /inputs: flow
  - override /fusion: two_streams

image_size: 352
batch_size: 10
