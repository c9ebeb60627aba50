# NLPR's test part (Peng et al., ECCV 2014).
nlpr:
  images: ${data_root}/NLPR/RGB
  masks: ${data_root}/NLPR/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/NLPR/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/NLPR/RGB, ../RGBD_for_test/NLPR/GT]
    - [../NLPR_TEST/RGB, ../NLPR_TEST/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 300
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
