_target_: sodlab.data.TaggedScenes
count: 480
seed: 0
condition: camouflage
