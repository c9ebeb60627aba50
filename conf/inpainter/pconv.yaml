# Partial convolutions (Liu et al., ECCV 2018), from PConv-Keras' pconv_imagenet.h5.
_target_: sodlab.augment.PConvInpainter
weights: ???
max_side: 1024
