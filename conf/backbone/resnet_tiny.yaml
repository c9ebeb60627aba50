# timm's ResNet for tests. Two streams of it train on a CPU in under a minute.
_target_: sodlab.models.Backbone
name: test_resnet.r160_in1k
pretrained: true
weights: null
