_target_: sodlab.data.SyntheticDepth
count: 400
seed: 0
