defaults:
  - ida
  - gridmask_hflip
  - _self_

name: ida_gridmask_hflip
