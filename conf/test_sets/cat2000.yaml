# The public half of CAT2000 (Borji and Itti, 2015). The pattern passes over any sample maps.
cat2000:
  _target_: sodlab.data.ImageFolder
  images: ${data_root}/CAT2000/trainSet/Stimuli
  image_pattern: "*/[0-9][0-9][0-9].jpg"
  layers:
    fixations:
      _target_: sodlab.data.Fixations
      folder: ${data_root}/CAT2000/trainSet/FIXATIONLOCS
      suffix: ""
      sigma: 38
  official_count: 2000
  source: http://saliency.mit.edu/
