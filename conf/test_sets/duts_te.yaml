duts_te:
  images: ${data_root}/DUTS-TE/DUTS-TE-Image
  masks: ${data_root}/DUTS-TE/DUTS-TE-Mask
  official_count: 5019
