# CoSOD3k (Fan et al., CVPR 2020): 160 groups, with a folder each.
cosod3k:
  images: ${data_root}/CoSOD3k/images
  masks: ${data_root}/CoSOD3k/masks
  other_layouts:
    - [Image, GroundTruth]
    - [image, groundtruth]
    - [images, ground_truth]
    - .
    - [../images/CoSOD3k, ../gts/CoSOD3k]
    - [../CoSOD3K/Image, ../CoSOD3K/GroundTruth]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 3316
  source: https://dpfan.net/CoSOD3K/
