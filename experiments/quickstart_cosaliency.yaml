# @package _global_
# The quickstart's UNet learns to find both objects of a scene. It is tested on groups of scenes
# that have one of them in common: alone, and with the consensus step.
defaults:
  - quickstart
  - override /dataset: synthetic_groups
  - override /test_sets: [synthetic_groups]
  - override /postprocess: [consensus]

epochs: 3
