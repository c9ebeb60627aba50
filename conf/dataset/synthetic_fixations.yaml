_target_: sodlab.data.SyntheticFixations
count: 1000
seed: 0
condition: clutter
