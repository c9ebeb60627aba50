# Images, and masks that hold 0 for unlabelled, 1 for object and 2 for background.
_target_: sodlab.data.FolderSet
images: ???
masks: ???
mask_foreground: [1]
layers:
  valid:
    _target_: sodlab.data.Scribbles
