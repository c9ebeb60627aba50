# SALICON's training images (Jiang et al., CVPR 2015), whose fixations are traces of a mouse.
_target_: sodlab.data.ImageFolder
images: ${data_root}/SALICON/images/train
image_pattern: "*.jpg"
layers:
  fixations:
    _target_: sodlab.data.Fixations
    folder: ${data_root}/SALICON/fixations/train
    suffix: ""
    sigma: 19
official_count: 10000
source: http://salicon.net/
