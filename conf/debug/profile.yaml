# @package _global_
# Fifty updates under Lightning's profiler.
defaults:
  - override /logger: none
  - override /test_sets: []

debug: profile
study: debug
fresh: true
max_updates: 50
trainer:
  profiler: simple
