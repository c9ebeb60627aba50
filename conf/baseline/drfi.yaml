# @package _global_
# Jiang et al., CVPR 2013. docs/fitted.md has the authors' settings.
baseline:
  method: drfi
  # The longer side at which images are worked on.
  side: 200
  # How many of its 15 segmentations a training image gives.
  levels_per_image: 5
  trees: 200
  # The most regions that a tree draws.
  regions_per_tree: 10000

# Nothing is chosen by validation.
val_fraction: 0
checkpoint: last
