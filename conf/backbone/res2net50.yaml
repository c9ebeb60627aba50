_target_: sodlab.models.Backbone
name: res2net50_26w_4s.in1k
pretrained: true
weights: null
