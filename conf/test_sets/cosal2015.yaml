# CoSal2015 (Zhang et al., CVPR 2015): 50 groups, with a folder each.
cosal2015:
  images: ${data_root}/CoSal2015/images
  masks: ${data_root}/CoSal2015/masks
  other_layouts:
    - [Image, GroundTruth]
    - [image, groundtruth]
    - [images, ground_truth]
    - .
    - [../images/CoSal2015, ../gts/CoSal2015]
    - [../images/Cosal2015, ../gts/Cosal2015]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 2015
  source: https://dpfan.net/CoSOD3K/
