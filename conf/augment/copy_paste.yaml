# Simple copy-paste (Ghiasi et al., CVPR 2021), with scales that suit large objects.
_target_: sodlab.augment.Policy
name: copy_paste
steps: []
composites:
  _target_: sodlab.augment.CopyPaste
  share: 0.5
  min_scale: 0.3
  max_scale: 1
