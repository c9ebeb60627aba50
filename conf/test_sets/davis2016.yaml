# The 20 validation clips of DAVIS 2016 (Perazzi et al., CVPR 2016).
davis2016:
  _target_: sodlab.data.ClipSet
  images: ${data_root}/DAVIS/JPEGImages/480p
  masks: ${data_root}/DAVIS/Annotations/480p
  clips: [
    blackswan, bmx-trees, breakdance, camel, car-roundabout, car-shadow, cows, dance-twirl, dog,
    drift-chicane, drift-straight, goat, horsejump-high, kite-surf, libby, motocross-jump,
    paragliding-launch, parkour, scooter-black, soapbox
  ]
  frames: all
  layers:
    flow:
      _target_: sodlab.data.FrameFlow
  mask_encoding: graded
  mask_foreground: null
  mask_ones: ask
  official_count: 1376
  official_clips: 20
  source: DAVIS 2016 at https://davischallenge.org
