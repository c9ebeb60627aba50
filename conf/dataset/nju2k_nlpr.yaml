# The usual RGB-D training set in one folder: 1,485 pairs of NJU2K and 700 of NLPR. Where the two
# differ in polarity, keep them apart and choose 'dataset=[nju2k,nlpr]'.
_target_: sodlab.data.FolderSet
images: ${data_root}/RGBD_for_train/RGB
masks: ${data_root}/RGBD_for_train/GT
layers:
  depth:
    _target_: sodlab.data.Depth
    folder: ${data_root}/RGBD_for_train/depth
    near: auto
other_layouts:
  - [../BBS_dataset/RGBD_for_train/RGB, ../BBS_dataset/RGBD_for_train/GT]
mask_encoding: graded
mask_foreground: null
mask_ones: ask
unequal_sizes: skip
official_count: 2185
source: RGBD_for_train at https://github.com/DengPingFan/BBS-Net
