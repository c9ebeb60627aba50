_target_: sodlab.data.SyntheticClips
count: 150
seed: 0
