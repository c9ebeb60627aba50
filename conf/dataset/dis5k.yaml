# DIS5K's training split (Qin et al., ECCV 2022). Its terms allow no commercial use.
_target_: sodlab.data.FolderSet
images: ${data_root}/DIS5K/DIS-TR/im
masks: ${data_root}/DIS5K/DIS-TR/gt
other_layouts:
  - .
  - ../../DIS-TR
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 3000
source: DIS5K at https://github.com/xuebinqin/DIS
