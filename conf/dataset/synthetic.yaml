_target_: sodlab.data.SyntheticSet
count: 1000
seed: 0
condition: clean
