# @package _global_
# The inputs are further channels of the one backbone.
fusion: channels
