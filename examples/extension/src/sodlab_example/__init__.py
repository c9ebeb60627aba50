"""A network, a loss, an augmentation step, a data set and a layer, from outside sodlab."""

from sodlab_example.augmentation import ChannelShuffle
from sodlab_example.data import Rings
from sodlab_example.loss import Dice
from sodlab_example.network import FPN
from sodlab_example.thermal import Temperature, WarmRings

__all__ = ["FPN", "ChannelShuffle", "Dice", "Rings", "Temperature", "WarmRings"]
