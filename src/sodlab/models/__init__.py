"""Networks as plain torch modules, which fit anyone's training loop."""

from sodlab.models.backbone import Backbone
from sodlab.models.network import Logits, Network
from sodlab.models.unet import UNet

__all__ = ["Backbone", "Logits", "Network", "UNet"]
