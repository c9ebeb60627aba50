# DUT-RGBD's training part (Piao et al., ICCV 2019).
_target_: sodlab.data.FolderSet
images: ${data_root}/DUT-RGBD_TRAIN/RGB
masks: ${data_root}/DUT-RGBD_TRAIN/GT
layers:
  depth:
    _target_: sodlab.data.Depth
    folder: ${data_root}/DUT-RGBD_TRAIN/depth
    near: auto
other_layouts:
  - [../DUT-RGBD/train_data/train_images, ../DUT-RGBD/train_data/train_masks]
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 800
source: https://github.com/jiwei0921/DMRA
