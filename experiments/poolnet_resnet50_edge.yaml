# @package _global_
# PoolNet's joint recipe on ResNet-50, which its released weights with edges have.
defaults:
  - poolnet_res2net50_edge
  - override /backbone: poolnet_resnet50
