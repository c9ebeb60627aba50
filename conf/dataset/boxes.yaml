# Images that are labelled with boxes: in a CSV file, or in a folder of PASCAL VOC's XML files.
_target_: sodlab.data.BoxSet
images: ???
boxes: ???
skip_unlabelled: false
