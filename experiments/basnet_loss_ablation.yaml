# @package _global_
# BASNet's recipe with each part of its hybrid loss, three seeds each: 18 runs.
defaults:
  - basnet
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: bce,ssim,iou,bce_ssim,bce_iou,hybrid
      seed: 0,1,2
