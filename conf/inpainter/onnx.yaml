_target_: sodlab.augment.OnnxInpainter
file: null
hub_file: null
side: 512
image_input: image
mask_input: mask
output_white: 255
bgr: false
