"""Constants that reading, scoring and reporting share. Importing them needs no torch."""

FOREGROUND_ABOVE = 128
"""A mask's 8-bit level above which a pixel belongs to the object."""

LARGEST_SMALL_ID = 20
"""Up to here, a mask's levels are more likely class ids than saliency.

PASCAL VOC's classes end at 20, and the faintest grade of PASCAL-S is 21.
"""

ROUNDING_SLACK = 1e-4
"""How far resizing can carry probabilities past 0 or 1."""

BETA_SQUARED = 0.3
"""The weight of recall against precision in F (Achanta et al., 2009)."""
