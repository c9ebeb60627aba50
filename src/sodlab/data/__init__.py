"""Data sets, and the one reader that serves training, scoring and prediction."""

from sodlab.data.box_set import BoxSet
from sodlab.data.clips import ClipSet
from sodlab.data.companion import Companion
from sodlab.data.cue_scenes import SyntheticClips, SyntheticDepth
from sodlab.data.edge_sets import BerkeleyEdges, SyntheticEdges
from sodlab.data.folder import FolderSet
from sodlab.data.frame_flow import FrameFlow
from sodlab.data.gaze_scenes import SyntheticFixations
from sodlab.data.grouped_scenes import SyntheticGroups
from sodlab.data.image_folder import ImageFolder
from sodlab.data.joined import JoinedSet
from sodlab.data.layers.base import Layer
from sodlab.data.layers.fixations import Fixations, OSIEFixations
from sodlab.data.layers.focal_stack import FocalStack
from sodlab.data.layers.kinds import Depth, Flow, Picture, Points, SoftTarget, Tags, Validity
from sodlab.data.layers.partial_labels import BoxCores, Scribbles
from sodlab.data.layers.tag_sources import FolderTags, ImageNetTags, TagTable
from sodlab.data.sets import Inventory, SaliencySet, Sample
from sodlab.data.synthetic import SyntheticSet
from sodlab.data.tagged_scenes import TaggedScenes

__all__ = [
    "BerkeleyEdges",
    "BoxCores",
    "BoxSet",
    "ClipSet",
    "Companion",
    "Depth",
    "Fixations",
    "Flow",
    "FocalStack",
    "FolderSet",
    "FolderTags",
    "FrameFlow",
    "ImageFolder",
    "ImageNetTags",
    "Inventory",
    "JoinedSet",
    "Layer",
    "OSIEFixations",
    "Picture",
    "Points",
    "SaliencySet",
    "Sample",
    "Scribbles",
    "SoftTarget",
    "SyntheticClips",
    "SyntheticDepth",
    "SyntheticEdges",
    "SyntheticFixations",
    "SyntheticGroups",
    "SyntheticSet",
    "TagTable",
    "TaggedScenes",
    "Tags",
    "Validity",
]
