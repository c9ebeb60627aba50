_target_: sodlab.augment.Policy
name: none
steps: []
