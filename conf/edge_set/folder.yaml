# @package dataset.layers.edges
# Images of one's own, with edge labels as grey pictures.
_target_: sodlab.data.Companion
size: ${image_size}
set:
  _target_: sodlab.data.FolderSet
  images: ???
  masks: ???
  mask_encoding: graded
  mask_foreground: light
