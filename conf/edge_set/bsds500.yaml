# @package dataset.layers.edges
# BSDS500 (Arbeláez et al., TPAMI 2011). Its train and val images are those of the test set SOD.
_target_: sodlab.data.Companion
size: ${image_size}
set:
  _target_: sodlab.data.BerkeleyEdges
  images: ${data_root}/BSDS500/images
  annotations: ${data_root}/BSDS500/groundTruth
  image_pattern: "*"
  official_count: 500
  source: the folder BSR/BSDS500/data of the Berkeley Segmentation Data Set
