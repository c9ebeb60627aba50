any_rings:
  _target_: sodlab_example.Rings
  count: 60
  seed: 1
  colour: any
