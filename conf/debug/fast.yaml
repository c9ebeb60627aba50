# @package _global_
# Two updates and two validation batches, to see that everything runs.
defaults:
  - override /logger: none
  - override /test_sets: []

debug: fast
study: debug
fresh: true
max_updates: 2
trainer:
  limit_val_batches: 2
