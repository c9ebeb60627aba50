# @package _global_
# BiRefNet's recipe on Swin-L, as in the paper.
defaults:
  - birefnet_swin_t
  - override /backbone: swin_l
