"""Networks as plain torch modules, which fit anyone's training loop."""

from sodlab.models.backbone import Backbone
from sodlab.models.basnet import BASNet
from sodlab.models.birefnet import BiRefNet
from sodlab.models.dss import DSS, HED
from sodlab.models.f3net import F3Net
from sodlab.models.inspyrenet import InSPyReNet
from sodlab.models.isnet import ISNet, ISNetMaskEncoder
from sodlab.models.network import AuxiliaryLossNetwork, Logits, Network
from sodlab.models.no_backbone import NoBackbone
from sodlab.models.poolnet import PoolNet
from sodlab.models.poolnet_edges import JointPoolNet
from sodlab.models.swin import SwinBackbone
from sodlab.models.trunks import BASNetBackbone, InSPyReNetBackbone, PoolNetBackbone
from sodlab.models.u2net import U2Net, U2NetP
from sodlab.models.unet import UNet
from sodlab.models.wss import WSS

__all__ = [
    "DSS",
    "HED",
    "WSS",
    "AuxiliaryLossNetwork",
    "BASNet",
    "BASNetBackbone",
    "Backbone",
    "BiRefNet",
    "F3Net",
    "ISNet",
    "ISNetMaskEncoder",
    "InSPyReNet",
    "InSPyReNetBackbone",
    "JointPoolNet",
    "Logits",
    "Network",
    "NoBackbone",
    "PoolNet",
    "PoolNetBackbone",
    "SwinBackbone",
    "U2Net",
    "U2NetP",
    "UNet",
]
