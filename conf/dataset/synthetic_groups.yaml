# As in a saliency set, the masks hold every salient object.
_target_: sodlab.data.SyntheticGroups
groups: 40
group_size: 8
seed: 0
marked: both
