# HRSOD's test split (Zeng et al., ICCV 2019).
hrsod_te:
  images: ${data_root}/HRSOD_release/HRSOD_test
  masks: ${data_root}/HRSOD_release/HRSOD_test_mask
  other_layouts:
    - [../HRSOD/HRSOD_test, ../HRSOD/HRSOD_test_mask]
    - ../HRSOD-TE
    - ../HRSOD/TE-HRSOD
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 400
  source: HRSOD_release at https://github.com/yi94code/HRSOD
