# Images, and a CSV file with rows of NAME,TAG,TAG.
_target_: sodlab.data.ImageFolder
images: ???
layers:
  tags:
    _target_: sodlab.data.TagTable
    file: ???
