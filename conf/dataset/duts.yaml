_target_: sodlab.data.FolderSet
images: ${data_root}/DUTS-TR/DUTS-TR-Image
masks: ${data_root}/DUTS-TR/DUTS-TR-Mask
unequal_sizes: resize
official_count: 10553
