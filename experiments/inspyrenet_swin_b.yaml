# @package _global_
# InSPyReNet's recipe on Swin-B, whose test blends pyramids.
defaults:
  - inspyrenet_res2net50
  - override /backbone: inspyrenet_swin_b

module:
  pyramid_blending: true
meant_for:
  module.pyramid_blending: sodlab.training.InSPyReNetModule
