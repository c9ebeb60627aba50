# The last stage is dilated, and stays at stride 16.
_target_: sodlab.models.PoolNetBackbone
name: res2net50_26w_4s.in1k
pretrained: true
weights: null
