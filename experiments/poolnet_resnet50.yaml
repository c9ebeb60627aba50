# @package _global_
# PoolNet's recipe on ResNet-50.
defaults:
  - poolnet_res2net50
  - override /backbone: poolnet_resnet50
