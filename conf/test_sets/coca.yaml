# CoCA (Zhang et al., ECCV 2020): 80 groups, with a folder each. Every image has a decoy.
coca:
  images: ${data_root}/CoCA/images
  masks: ${data_root}/CoCA/masks
  other_layouts:
    - [Image, GroundTruth]
    - [image, groundtruth]
    - [images, ground_truth]
    - .
    - [../images/CoCA, ../gts/CoCA]
    - [image, binary]
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  unequal_sizes: resize
  official_count: 1295
  source: http://zhaozhang.net/coca.html
