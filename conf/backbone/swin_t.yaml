# Swin as it is used for detection, which at most sizes is not what timm's gives.
_target_: sodlab.models.SwinBackbone
name: swin_tiny_patch4_window7_224.ms_in22k_ft_in1k
pretrained: true
weights: null
