# docs/configuration.md explains every key.
defaults:
  - _self_
  - dataset: duts
  # A second training set, which a model with an edge branch chooses.
  - edge_set: null
  - test_sets: []
  - augment: hflip
  - inpainter: opencv
  - backbone: resnet18
  - loss: bce_iou
  # After backbone and loss, because a model chooses its own.
  - model: unet
  # What a network reads beside the image, and how. A plain run has neither key.
  - inputs: null
  - fusion: null
  - optimizer: adamw
  - scheduler: cosine
  - trainer: default
  - logger: wandb
  - callbacks: []
  # Adds test results. It is no part of a run.
  - postprocess: []
  # For fit-baseline alone.
  - baseline: null
  - experiment: null
  - debug: null

seed: 0
study: ${hydra:runtime.choices.experiment}
data_root: ${oc.env:SODLAB_DATA,data}
output_root: outputs
cache_root: null
sample_cache_gb: 20
callbacks: {}
postprocess: {}

image_size: 256
crop_size: null
working_size: auto
batch_size: 16
group_by_size: false
epochs: 20
max_updates: null
epoch_size: split

train_fraction: 1.0
val_set: null
val_fraction: 0.1
monitor: s_measure
checkpoint: best
init_from: null
vit_pyramid: true
fresh: false
stale: retrain
overlap: stop

# Here, so that they need no + whichever files are chosen. A null is left out.
backbone:
  freeze: null
  freeze_norms: null
  layer_decay: null
  gradient_checkpointing: null
  detail: null
module:
  backbone_lr_scale: null

protocol: pysodmetrics
extra_scores: []
workers: auto

# Not in hydra/output, where Hydra's own default would win. The run folder has the config.
hydra:
  output_subdir: null
