# @package dataset.layers.edges
# The list that PoolNet trains on: turned and scaled copies of BSDS500's images (Xie and Tu, ICCV
# 2015), and of PASCAL Context's (Mottaghi et al., CVPR 2014).
_target_: sodlab.data.Companion
size: ${image_size}
set:
  _target_: sodlab.data.FolderSet
  images: ${data_root}/HED-BSDS_PASCAL
  masks: ${data_root}/HED-BSDS_PASCAL
  split: ${data_root}/HED-BSDS_PASCAL/bsds_pascal_train_pair_r_val_r_small.lst
  image_pattern: "*.jpg"
  mask_pattern: "*.png"
  mask_encoding: graded
  mask_foreground: light
  unequal_sizes: skip
  source: BSDS-PASCAL at https://github.com/backseason/PoolNet
