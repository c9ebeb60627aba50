_target_: sodlab.data.SyntheticDepth
count: 600
seed: 0
