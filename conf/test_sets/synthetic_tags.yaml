synthetic_tags:
  _target_: sodlab.data.TaggedScenes
  count: 200
  seed: 1
  condition: camouflage
  has_masks: true
