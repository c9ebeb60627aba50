# All of OSIE (Xu et al., J. Vision 2014), for baselines and for models that learnt elsewhere.
osie:
  _target_: sodlab.data.ImageFolder
  images: ${data_root}/OSIE/stimuli
  image_pattern: "*.jpg"
  layers:
    fixations:
      _target_: sodlab.data.OSIEFixations
      file: ${data_root}/OSIE/eye/fixations.mat
  official_count: 700
  source: the folder data of https://github.com/NUS-VIP/predicting-human-gaze-beyond-pixels
