# DUTS-TR (Wang et al., CVPR 2017). Some copies have stray JPEGs among the masks, and three
# masks that do not fit their images.
_target_: sodlab.data.FolderSet
images: ${data_root}/DUTS-TR/DUTS-TR-Image
masks: ${data_root}/DUTS-TR/DUTS-TR-Mask
mask_pattern: "*.png"
mask_encoding: graded
unequal_sizes: skip
official_count: 10553
source: https://saliencydetection.net/duts/
archives:
  DUTS-TR: https://saliencydetection.net/duts/download/DUTS-TR.zip
