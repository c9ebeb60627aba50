# STERE (Niu et al., CVPR 2012).
stere:
  images: ${data_root}/STERE/RGB
  masks: ${data_root}/STERE/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/STERE/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/STERE/RGB, ../RGBD_for_test/STERE/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 1000
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
