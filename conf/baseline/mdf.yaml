# @package _global_
# Li and Yu, CVPR 2015, at a size for a CPU. docs/fitted.md has the authors' settings.
baseline:
  method: mdf
  # Any timm model. It stays frozen.
  backbone:
    name: resnet18.a1_in1k
    pretrained: true
    weights: null
  # The longer side at which images are worked on.
  side: 256
  # The side to which each of a region's three windows is warped.
  window: 64
  # About how many regions each level has.
  regions: [40, 28, 18]
  # The most that a training image gives, from one of its levels.
  regions_per_image: 16
  # Of the perceptron.
  epochs: 10

# These images give the levels their weights.
val_fraction: 0.01
checkpoint: last
