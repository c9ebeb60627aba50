# @package _global_
# A copy of the backbone for each input. Their features are added at every level.
fusion: two_streams
