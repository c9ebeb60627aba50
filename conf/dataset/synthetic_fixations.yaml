_target_: sodlab.data.SyntheticFixations
count: 500
seed: 0
condition: clutter
