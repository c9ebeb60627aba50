# Images in a subfolder per tag.
_target_: sodlab.data.ImageFolder
images: ???
layers:
  tags:
    _target_: sodlab.data.FolderTags
