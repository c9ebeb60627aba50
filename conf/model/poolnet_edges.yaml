# @package _global_
defaults:
  - override /edge_set: hed_bsds_pascal
  - override /backbone: poolnet_res2net50
  - override /loss: bce_sum

model:
  _target_: sodlab.models.JointPoolNet
  width: 1.0
  freeze_norms: true

module:
  _target_: sodlab.training.JointPoolNetModule
  backbone_lr_scale: 1.0
  edge_weight: 1.0
