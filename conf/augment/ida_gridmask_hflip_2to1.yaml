# Two originals for each composite.
defaults:
  - ida_gridmask_hflip
  - _self_

name: ida_gridmask_hflip_2to1
composites:
  originals: 2
