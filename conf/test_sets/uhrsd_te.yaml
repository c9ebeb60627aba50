# UHRSD's test split (Xie et al., CVPR 2022), in its 2K edition or else at full size.
uhrsd_te:
  images: ${data_root}/UHRSD/UHRSD_TE_2K/image
  masks: ${data_root}/UHRSD/UHRSD_TE_2K/mask
  other_layouts:
    - .
    - ../../UHRSD_TE_2K
    - ../UHRSD_TE
    - ../../UHRSD_TE
    - ../../UHRSD-TE
    - ../../HRSOD/TE-UHRSD
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 988
  source: UHRSD at https://github.com/iCVTEAM/PGNet
