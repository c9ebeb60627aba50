# DeepFill v2 (Yu et al., ICCV 2019), from states_tf_places2.pth.
_target_: sodlab.augment.DeepFillInpainter
weights: ???
max_side: 512
bgr: false
