# @package dataset.layers.edges
# The outlines in generated scenes.
_target_: sodlab.data.Companion
size: ${image_size}
set:
  _target_: sodlab.data.SyntheticEdges
  count: 300
  seed: 100
