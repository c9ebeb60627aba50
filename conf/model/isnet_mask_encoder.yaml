# @package _global_
# No saliency model: it reads masks, and teaches model=isnet through module.mask_encoder.
defaults:
  - override /backbone: none
  - override /loss: bce

model:
  _target_: sodlab.models.ISNetMaskEncoder
  width: 1.0

module:
  _target_: sodlab.training.MaskEncoderModule
