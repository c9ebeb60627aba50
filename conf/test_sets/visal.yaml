# ViSal (Wang et al., TIP 2015), as DAVSOD's authors lay it out. Few frames have a mask.
visal:
  _target_: sodlab.data.ClipSet
  images: ${data_root}/ViSal
  masks: ${data_root}/ViSal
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
