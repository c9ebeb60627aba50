# Zhang et al., ICLR 2018, with their alpha for ImageNet.
_target_: sodlab.augment.Policy
name: mixup
steps:
  - _target_: sodlab.augment.Mixup
    probability: 1
    alpha: 0.2
