# @package _global_
# A narrow UNet on DINOv2-S, with its last four blocks tuned, that learns from DUTS-TR on a CPU.
defaults:
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, pascal_s]
  - override /augment: zoom_colour_hflip
  - override /backbone: dinov2_small
  - override /loss: structure

model:
  widths: [128, 64, 32, 16]
# A model that takes no widths goes without.
meant_for:
  model.widths: sodlab.models.UNet
backbone:
  freeze: 8
  layer_decay: 0.8
module:
  backbone_lr_scale: 0.05
image_size: 352
batch_size: 8
epochs: 6
