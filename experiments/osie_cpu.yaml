# @package _global_
# A UNet on pretrained ResNet-18 that learns OSIE's fixations on a CPU.
defaults:
  - override /dataset: osie_train
  - override /test_sets: [osie_test]
  - override /loss: kl

model:
  widths: [64, 32]
# Another model goes without the widths, and without the settings of its own module.
meant_for:
  model.widths: sodlab.models.UNet
  module.procedure: sodlab.training.SaliencyModule
  module.bias_lr_scale: sodlab.training.DSSModule
  module.score_lr_scale: sodlab.training.DSSModule
  module.finetuning: sodlab.training.BiRefNetModule
  module.mask_encoder: sodlab.training.ISNetModule
  module.pyramid_blending: sodlab.training.InSPyReNetModule
module:
  _target_: sodlab.training.FixationModule
  backbone_lr_scale: 0.1
monitor: nss
image_size: [192, 256]
batch_size: 8
epochs: 4
