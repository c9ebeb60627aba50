# DAVSOD's test clips (Fan et al., CVPR 2019), a folder each.
davsod:
  _target_: sodlab.data.ClipSet
  images: ${data_root}/DAVSOD
  masks: ${data_root}/DAVSOD
  image_pattern: "*/Imgs/*"
  mask_pattern: "*/ground-truth/*"
  other_layouts:
    - [DAVSOD, DAVSOD, "*/Imgs/*", "*/ground-truth/*"]
    - [DAVSOD, DAVSOD, "*/Imgs/*", "*/GT_object_level/*"]
  skip_unlabelled: true
  frames: all
  layers:
    flow:
      _target_: sodlab.data.FrameFlow
  mask_foreground: null
  mask_encoding: graded
  mask_ones: ask
  source: https://github.com/DengPingFan/DAVSOD
