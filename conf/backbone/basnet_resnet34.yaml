# A new stem at stride 1, and images divided by their maximum.
_target_: sodlab.models.BASNetBackbone
name: resnet34.tv_in1k
pretrained: true
weights: null
