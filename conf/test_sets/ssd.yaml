# SSD (Zhu and Li, ICCV workshops 2017).
ssd:
  images: ${data_root}/SSD/RGB
  masks: ${data_root}/SSD/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/SSD/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/SSD/RGB, ../RGBD_for_test/SSD/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 80
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
