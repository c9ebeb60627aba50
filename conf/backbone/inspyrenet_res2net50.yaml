# Res2Net-50 v1b. Its last two stages are dilated, and keep their strides.
_target_: sodlab.models.InSPyReNetBackbone
name: res2net50d.in1k
pretrained: true
weights: null
