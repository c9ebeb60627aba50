# DUT-RGBD's test part (Piao et al., ICCV 2019).
dut_rgbd:
  images: ${data_root}/DUT-RGBD/RGB
  masks: ${data_root}/DUT-RGBD/GT
  layers:
    depth:
      _target_: sodlab.data.Depth
      folder: ${data_root}/DUT-RGBD/depth
      near: auto
  other_layouts:
    - [test_data/test_images, test_data/test_masks]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 400
  source: https://github.com/jiwei0921/DMRA
