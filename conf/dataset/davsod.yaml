# DAVSOD's training clips (Fan et al., CVPR 2019), a folder each.
_target_: sodlab.data.ClipSet
images: ${data_root}/DAVSOD-TR
masks: ${data_root}/DAVSOD-TR
image_pattern: "*/Imgs/*"
mask_pattern: "*/ground-truth/*"
other_layouts:
  - [DAVSOD-TR, DAVSOD-TR, "*/Imgs/*", "*/ground-truth/*"]
  - [DAVSOD-TR, DAVSOD-TR, "*/Imgs/*", "*/GT_object_level/*"]
skip_unlabelled: true
frames: all
layers:
  flow:
    _target_: sodlab.data.FrameFlow
mask_foreground: null
mask_encoding: graded
mask_ones: ask
source: https://github.com/DengPingFan/DAVSOD
