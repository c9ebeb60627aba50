# Without the composites that the study's hflip run of the same seed finds hardest.
defaults:
  - ida_gridmask_hflip
  - hflip@composites.judge
  - _self_

name: ida_gridmask_hflip_filtered
composites:
  drop: 0.058
