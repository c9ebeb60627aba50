"""Data sets, and the one reader that serves training, scoring and prediction."""

from sodlab.data.folder import FolderSet
from sodlab.data.gaze_scenes import SyntheticFixations
from sodlab.data.image_folder import ImageFolder
from sodlab.data.joined import JoinedSet
from sodlab.data.layers.base import Layer
from sodlab.data.layers.fixations import Fixations, OSIEFixations
from sodlab.data.layers.kinds import Depth, Flow, Picture, Points, SoftTarget, Tags, Validity
from sodlab.data.sets import Inventory, SaliencySet, Sample
from sodlab.data.synthetic import SyntheticSet

__all__ = [
    "Depth",
    "Fixations",
    "Flow",
    "FolderSet",
    "ImageFolder",
    "Inventory",
    "JoinedSet",
    "Layer",
    "OSIEFixations",
    "Picture",
    "Points",
    "SaliencySet",
    "Sample",
    "SoftTarget",
    "SyntheticFixations",
    "SyntheticSet",
    "Tags",
    "Validity",
]
