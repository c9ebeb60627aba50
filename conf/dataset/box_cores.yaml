# Images, and masks of filled boxes. Outside is background, and inside is unknown but for a core.
_target_: sodlab.data.FolderSet
images: ???
masks: ???
mask_foreground: null
layers:
  valid:
    _target_: sodlab.data.BoxCores
    core: 0.4
