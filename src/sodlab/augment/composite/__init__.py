"""ANDA and IDA (Ruiz et al., 2019 and 2020): an image's object, pasted on another's background.

A file per step, in this order: `inpainting`, `descriptor`, `matching`, `sizing`, `placement` and
`blending`. `methods` holds what the two do differently. `cache` keeps the outcome of the first
three, which are slow, and `compositor` carries out the others. `filtering` drops the hardest
composites, and `base` says how the rest enter training.
"""
