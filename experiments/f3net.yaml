# @package _global_
# F3Net (Wei et al., AAAI 2020). docs/networks.md lists the departures.
defaults:
  - override /model: f3net
  - override /dataset: duts
  - override /test_sets: [duts_te, ecssd, dut_omron, hku_is, pascal_s]
  - override /augment: trim_hflip_multi_scale
  - override /optimizer: sgd
  - override /scheduler: triangular

# The stem gets no updates, but its statistics move.
backbone:
  freeze: 1
  freeze_norms: false
module:
  backbone_lr_scale: 0.1
optimizer:
  lr: 0.05
  weight_decay: 5.0e-4
  nesterov: true
meant_for:
  optimizer.nesterov: torch.optim.SGD
image_size: 352
batch_size: 32
epochs: 32
val_fraction: 0
checkpoint: last
