# swin_b, with the patch embedding as a further level.
_target_: sodlab.models.InSPyReNetBackbone
name: swin_base_patch4_window12_384.ms_in22k_ft_in1k
pretrained: true
weights: null
