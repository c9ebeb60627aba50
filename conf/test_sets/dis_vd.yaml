# DIS5K's validation split (Qin et al., ECCV 2022).
dis_vd:
  images: ${data_root}/DIS5K/DIS-VD/im
  masks: ${data_root}/DIS5K/DIS-VD/gt
  other_layouts:
    - .
    - ../../DIS-VD
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 470
  source: DIS5K at https://github.com/xuebinqin/DIS
