# LFSD's all-in-focus images and depth maps (Li et al., CVPR 2014).
lfsd:
  images: ${data_root}/LFSD/RGB
  masks: ${data_root}/LFSD/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/LFSD/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/LFSD/RGB, ../RGBD_for_test/LFSD/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 100
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
