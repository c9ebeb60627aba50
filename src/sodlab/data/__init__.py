"""Data sets, and the one reader that serves training, scoring and prediction."""

from sodlab.data.folder import FolderSet
from sodlab.data.joined import JoinedSet
from sodlab.data.sets import Inventory, SaliencySet, Sample
from sodlab.data.synthetic import SyntheticSet

__all__ = ["FolderSet", "Inventory", "JoinedSet", "SaliencySet", "Sample", "SyntheticSet"]
