# Clips of one's own, as <clip>/Imgs and <clip>/ground-truth. Not every frame needs a mask.
_target_: sodlab.data.ClipSet
images: ???
masks: ${.images}
image_pattern: "*/Imgs/*"
mask_pattern: "*/ground-truth/*"
skip_unlabelled: true
frames: all
layers:
  flow:
    _target_: sodlab.data.FrameFlow
mask_foreground: null
