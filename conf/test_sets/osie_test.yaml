# Every fifth image of OSIE (Xu et al., J. Vision 2014). The split is sodlab's own.
osie_test:
  _target_: sodlab.data.ImageFolder
  images: ${data_root}/OSIE/stimuli
  image_pattern: "*[05].jpg"
  layers:
    fixations:
      _target_: sodlab.data.OSIEFixations
      file: ${data_root}/OSIE/eye/fixations.mat
  official_count: 140
  source: the folder data of https://github.com/NUS-VIP/predicting-human-gaze-beyond-pixels
