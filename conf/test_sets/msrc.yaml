# MSRC (Winn et al., ICCV 2005), as co-saliency benchmarks have it: 7 groups, with a folder each.
msrc:
  images: ${data_root}/MSRC/images
  masks: ${data_root}/MSRC/masks
  other_layouts:
    - [Image, GroundTruth]
    - [image, groundtruth]
    - [images, ground_truth]
    - .
    - [../images/MSRC, ../gts/MSRC]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 233
  source: https://dpfan.net/CoSOD3K/
