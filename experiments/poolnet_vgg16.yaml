# @package _global_
# PoolNet's recipe on VGG-16.
defaults:
  - poolnet_res2net50
  - override /backbone: poolnet_vgg16
