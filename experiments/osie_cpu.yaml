# @package _global_
# A UNet on pretrained ResNet-18 that learns OSIE's fixations on a CPU.
defaults:
  - override /dataset: osie_train
  - override /test_sets: [osie_test]
  - override /loss: kl

model:
  widths: [64, 32]
# A model that takes no widths goes without.
meant_for:
  model.widths: sodlab.models.UNet
module:
  _target_: sodlab.training.FixationModule
  backbone_lr_scale: 0.1
monitor: nss
image_size: [192, 256]
batch_size: 8
epochs: 4
