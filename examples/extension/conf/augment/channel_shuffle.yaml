_target_: sodlab.augment.Policy
name: channel_shuffle
steps:
  - _target_: sodlab_example.ChannelShuffle
    probability: 1.0
