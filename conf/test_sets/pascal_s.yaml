pascal_s:
  images: ${data_root}/PASCAL-S/images
  masks: ${data_root}/PASCAL-S/masks
  official_count: 850
