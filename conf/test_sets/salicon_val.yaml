# SALICON's validation images (Jiang et al., CVPR 2015). Its test fixations are not public.
salicon_val:
  _target_: sodlab.data.ImageFolder
  images: ${data_root}/SALICON/images/val
  image_pattern: "*.jpg"
  layers:
    fixations:
      _target_: sodlab.data.Fixations
      folder: ${data_root}/SALICON/fixations/val
      suffix: ""
      sigma: 19
  official_count: 5000
  source: http://salicon.net/
