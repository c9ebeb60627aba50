"""What stands at the key `backbone` for a network that has none."""

from typing import Literal

from torch import nn

from sodlab.models.backbone import Backbone


class NoBackbone(Backbone):
    """The backbone of `backbone=none`, which has no layers and downloads nothing.

    Args:
        name: What run folders and tables call it.
        pretrained: There so that an experiment may turn pretraining off for any model.

    Example:
        >>> list(NoBackbone().parameters())
        []
    """

    def __init__(self, name: Literal["none"] = "none", pretrained: Literal[False] = False) -> None:
        nn.Module.__init__(self)
        self.name = self.architecture = name
        self.channels, self.strides, self.pyramid = [], [], None
