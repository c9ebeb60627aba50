# The images of DUTS-TR (Wang et al., CVPR 2017) whose names begin with an ImageNet class, which is
# their tag. The masks are never opened.
_target_: sodlab.data.ImageFolder
images: ${data_root}/DUTS-TR/DUTS-TR-Image
image_pattern: "n[0-9]*"
layers:
  tags:
    _target_: sodlab.data.ImageNetTags
source: "`sodlab data fetch dataset=duts`"
