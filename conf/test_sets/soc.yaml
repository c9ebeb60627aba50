# SOC (Fan et al., ECCV 2018): every split that has masks. Many scenes have no object.
soc:
  images: ${data_root}/SOC6K_Release
  masks: ${data_root}/SOC6K_Release
  image_pattern: "*/Imgs/*"
  mask_pattern: "*/gt/*"
  skip_unlabelled: true
  hide_f: true
  mask_encoding: graded
  unequal_sizes: resize
  official_count: 6000
  source: SOC6K_Release at https://dpfan.net/socbenchmark/
