_target_: sodlab.data.SyntheticClips
count: 120
seed: 0
