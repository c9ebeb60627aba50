# NLPR's training part (Peng et al., ECCV 2014).
_target_: sodlab.data.FolderSet
images: ${data_root}/NLPR_TRAIN/RGB
masks: ${data_root}/NLPR_TRAIN/GT
layers:
  depth:
    _target_: sodlab.data.Depth
    folder: ${data_root}/NLPR_TRAIN/depth
    near: auto
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 700
source: https://github.com/DengPingFan/D3NetBenchmark
