_target_: sodlab.models.Backbone
name: vgg16.tv_in1k
pretrained: true
weights: null
