_target_: sodlab.models.Backbone
name: resnet50.a1_in1k
pretrained: true
weights: null
