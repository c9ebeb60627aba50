# @package _global_
# The inputs are left out: the control that sees the image alone.
fusion: none
