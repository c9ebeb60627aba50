_target_: sodlab.models.Backbone
name: resnet34.a1_in1k
pretrained: true
weights: null
