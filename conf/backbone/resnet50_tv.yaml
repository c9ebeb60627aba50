# torchvision's first weights, which most papers start from.
_target_: sodlab.models.Backbone
name: resnet50.tv_in1k
pretrained: true
weights: null
