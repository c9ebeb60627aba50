# @package _global_
# PoolNet on Res2Net-50, trained jointly on an edge set. docs/departures.md lists the departures.
defaults:
  - poolnet_res2net50
  - override /model: poolnet_edges

scheduler:
  drop_at: 0.8181818  # after 9 of the authors' 11 epochs
epochs: null
max_updates: 32989  # 11 epochs of 2,999
