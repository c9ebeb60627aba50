# @package _global_
# Stops at the operation that first gives NaN in a backward pass.
defaults:
  - override /logger: none
  - override /test_sets: []

debug: anomaly
study: debug
fresh: true
trainer:
  detect_anomaly: true
