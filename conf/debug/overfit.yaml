# @package _global_
# Trains and validates on one batch, without augmentation. The scores should become near perfect.
defaults:
  - override /logger: none
  - override /test_sets: []
  - override /augment: none

debug: overfit
study: debug
fresh: true
epochs: 100
max_updates: null
trainer:
  overfit_batches: 1
