# @package _global_
defaults:
  - override /backbone: poolnet_res2net50
  - override /loss: bce_sum

model:
  _target_: sodlab.models.PoolNet
  width: 1.0
  freeze_norms: true

module:
  _target_: sodlab.training.PoolNetModule
  backbone_lr_scale: 1.0
