# UHRSD's training split (Xie et al., CVPR 2022), in its 2K edition or else at full size.
_target_: sodlab.data.FolderSet
images: ${data_root}/UHRSD/UHRSD_TR_2K/image
masks: ${data_root}/UHRSD/UHRSD_TR_2K/mask
other_layouts:
  - .
  - ../../UHRSD_TR_2K
  - ../UHRSD_TR
  - ../../UHRSD_TR
  - ../../UHRSD-TR
  - ../../HRSOD/TR-UHRSD
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 4932
source: UHRSD at https://github.com/iCVTEAM/PGNet
