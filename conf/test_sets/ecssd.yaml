ecssd:
  images: ${data_root}/ECSSD/images
  masks: ${data_root}/ECSSD/ground_truth_mask
  official_count: 1000
