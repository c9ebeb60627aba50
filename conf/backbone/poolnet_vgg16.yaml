# 3×3 pools, and four levels at strides 2 to 16.
_target_: sodlab.models.PoolNetBackbone
name: vgg16.tv_in1k
pretrained: true
weights: null
