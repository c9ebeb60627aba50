"""Composites: training samples that are made of several images. `base` is what all of them offer.

`copy_paste` and `mosaic` use the training images as they are, through `from_split`.

ANDA and IDA (Ruiz et al., 2019 and 2020) paste an image's object on another's background. They have
a file per step, in this order: `inpainting` with `network_inpainters`, `descriptor`, `matching`,
`sizing`, `placement` and `blending`. `methods` holds what the two do differently. `cache` keeps the
outcome of the first three, which are slow, and `compositor` carries out the others. `filtering`
drops the hardest composites.
"""
