# @package _global_
# U²-Net's recipe on the small network.
defaults:
  - u2net
  - override /model: u2netp
