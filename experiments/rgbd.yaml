# @package _global_
# A UNet with two ResNet-50 streams on the usual RGB-D sets. It is a starting point, and
# no paper's recipe.
defaults:
  - override /dataset: nju2k_nlpr
  - override /test_sets: [nju2k, nlpr, stere, des, lfsd, ssd, sip]
  - override /backbone: resnet50
  - override /inputs: depth
  - override /fusion: two_streams

image_size: 352
batch_size: 10
