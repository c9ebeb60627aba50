# A plain ViT, which gets a pyramid. Its weights are under Apache-2.0.
_target_: sodlab.models.Backbone
name: vit_base_patch14_dinov2.lvd142m
pretrained: true
weights: null
