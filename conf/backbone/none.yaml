# For a network that has no backbone, such as U²-Net.
_target_: sodlab.models.NoBackbone
name: none
pretrained: false
