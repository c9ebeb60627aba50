# NJU2K's training part (Ju et al., ICIP 2014).
_target_: sodlab.data.FolderSet
images: ${data_root}/NJU2K_TRAIN/RGB
masks: ${data_root}/NJU2K_TRAIN/GT
layers:
  depth:
    _target_: sodlab.data.Depth
    folder: ${data_root}/NJU2K_TRAIN/depth
    near: auto
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 1485
source: https://github.com/DengPingFan/D3NetBenchmark
