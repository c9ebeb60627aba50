# NJU2K's test part (Ju et al., ICIP 2014).
nju2k:
  images: ${data_root}/NJU2K/RGB
  masks: ${data_root}/NJU2K/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/NJU2K/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/NJU2K/RGB, ../RGBD_for_test/NJU2K/GT]
    - [../NJU2K_TEST/RGB, ../NJU2K_TEST/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 500
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
