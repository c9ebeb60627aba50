# HRSOD's training split (Zeng et al., ICCV 2019).
_target_: sodlab.data.FolderSet
images: ${data_root}/HRSOD_release/HRSOD_train
masks: ${data_root}/HRSOD_release/HRSOD_train_mask
other_layouts:
  - [../HRSOD/HRSOD_train, ../HRSOD/HRSOD_train_mask]
  - ../HRSOD-TR
  - ../HRSOD/TR-HRSOD
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 1610
source: HRSOD_release at https://github.com/yi94code/HRSOD
