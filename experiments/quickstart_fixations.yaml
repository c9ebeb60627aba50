# @package _global_
# A small UNet that learns where simulated viewers look. It needs no download and no account.
defaults:
  - override /dataset: synthetic_fixations
  - override /test_sets: [synthetic_fixations]
  - override /loss: kl

backbone:
  pretrained: false
model:
  widths: [32, 32, 16]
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
optimizer:
  lr: 3.0e-3
monitor: nss
image_size: 64
epochs: 2
