"""Steps from albumentations and kornia.

A stored config is data from a stranger, so these build nothing but those libraries' transforms.
"""
