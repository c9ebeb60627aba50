# iCoseg (Batra et al., CVPR 2010): 38 groups, with a folder each.
icoseg:
  images: ${data_root}/iCoseg/images
  masks: ${data_root}/iCoseg/masks
  other_layouts:
    - [Image, GroundTruth]
    - [image, groundtruth]
    - [images, ground_truth]
    - .
    - [../images/iCoseg, ../gts/iCoseg]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 643
  source: https://dpfan.net/CoSOD3K/
