"""A network, a loss, an augmentation step and a data set, from outside sodlab."""

from sodlab_example.augmentation import ChannelShuffle
from sodlab_example.data import Rings
from sodlab_example.loss import Dice
from sodlab_example.network import FPN

__all__ = ["FPN", "ChannelShuffle", "Dice", "Rings"]
