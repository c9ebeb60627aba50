# @package _global_
# Rings in the dark, which the network finds by a layer of this package's own.
defaults:
  - rings
  - override /test_sets: []
  - override /augment: scale_jitter
  - _self_

dataset:
  _target_: sodlab_example.WarmRings
test_sets:
  warm_rings: {_target_: sodlab_example.WarmRings, count: 60, seed: 1, colour: red}
inputs:
  temperature: {_target_: sodlab_example.Temperature}
optimizer:
  lr: 1.0e-2
