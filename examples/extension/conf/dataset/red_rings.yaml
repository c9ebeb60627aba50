_target_: sodlab_example.Rings
count: 200
seed: 0
colour: red
