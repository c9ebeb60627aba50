# FBMS (Ochs et al., TPAMI 2014), as DAVSOD's authors lay it out. Few frames have a mask.
fbms:
  _target_: sodlab.data.ClipSet
  images: ${data_root}/FBMS
  masks: ${data_root}/FBMS
  image_pattern: "*/Imgs/*"
  mask_pattern: "*/ground-truth/*"
  skip_unlabelled: true
  frames: all
  layers:
    flow:
      _target_: sodlab.data.FrameFlow
  mask_foreground: null
  mask_encoding: graded
  mask_ones: ask
  source: https://github.com/DengPingFan/DAVSOD
