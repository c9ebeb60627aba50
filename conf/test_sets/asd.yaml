# ASD, or MSRA-1000 (Achanta et al., CVPR 2009): masks for 1,000 of MSRA-B's images. The others may
# lie among them.
asd:
  images: ${data_root}/ASD/images
  masks: ${data_root}/ASD/masks
  other_layouts:
    - [images, binarymasks]
    - [Imgs, Imgs]
    - .
    - ../MSRA-1000
  skip_unlabelled: true
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 1000
  source: the masks at https://ivrlwww.epfl.ch/supplementary_material/RK_CVPR09/, and MSRA-B's images
