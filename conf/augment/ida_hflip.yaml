defaults:
  - ida
  - hflip
  - _self_

name: ida_hflip
