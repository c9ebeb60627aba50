# The last stage is dilated, and stays at stride 16.
_target_: sodlab.models.PoolNetBackbone
name: resnet50.tv_in1k
pretrained: true
weights: null
