# S-DUTS (Zhang et al., CVPR 2020): scribbles on the images of DUTS-TR, fetched by hand.
_target_: sodlab.data.FolderSet
images: ${data_root}/S-DUTS/image
masks: ${data_root}/S-DUTS/scribble
other_layouts:
  - [image, scribble, "*", "*"]
  - [../DUTS-TR/DUTS-TR-Image, scribble]
mask_foreground: [1]
layers:
  valid:
    _target_: sodlab.data.Scribbles
official_count: 10553
source: https://github.com/JingZhang617/Scribble_Saliency
