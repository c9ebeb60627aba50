synthetic_groups:
  _target_: sodlab.data.SyntheticGroups
  groups: 20
  group_size: 10
  seed: 1
  marked: common
