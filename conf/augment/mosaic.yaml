# Bochkovskiy et al., 2020.
_target_: sodlab.augment.Policy
name: mosaic
steps: []
composites:
  _target_: sodlab.augment.Mosaic
  share: 0.5
  max_shift: 0.2
