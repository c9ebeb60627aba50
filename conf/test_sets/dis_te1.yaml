# DIS5K's test split 1 of 4, by rising complexity (Qin et al., ECCV 2022).
dis_te1:
  images: ${data_root}/DIS5K/DIS-TE1/im
  masks: ${data_root}/DIS5K/DIS-TE1/gt
  other_layouts:
    - .
    - ../../DIS-TE1
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 500
  source: DIS5K at https://github.com/xuebinqin/DIS
