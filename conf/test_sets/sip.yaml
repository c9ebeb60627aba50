# SIP (Fan et al., TNNLS 2021).
sip:
  images: ${data_root}/SIP/RGB
  masks: ${data_root}/SIP/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/SIP/depth
      near: auto
  other_layouts:
    - [../RGBD_for_test/SIP/RGB, ../RGBD_for_test/SIP/GT]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 929
  source: RGBD_for_test at https://github.com/DengPingFan/BBS-Net
