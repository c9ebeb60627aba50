# DES, also called RGBD135 (Cheng et al., ICIMCS 2014).
des:
  images: ${data_root}/DES/RGB
  masks: ${data_root}/DES/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/DES/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/DES/RGB, ../RGBD_for_test/DES/GT]
    - [../RGBD135/RGB, ../RGBD135/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 135
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
