# MIT1003 (Judd et al., ICCV 2009).
mit1003:
  _target_: sodlab.data.ImageFolder
  images: ${data_root}/MIT1003/ALLSTIMULI
  image_pattern: "*.jpeg"
  layers:
    fixations:
      _target_: sodlab.data.Fixations
      folder: ${data_root}/MIT1003/ALLFIXATIONMAPS
      suffix: _fixPts
      sigma: 35
  official_count: 1003
  source: http://people.csail.mit.edu/tjudd/WherePeopleLook/index.html
