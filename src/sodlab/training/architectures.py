"""A thin LightningModule per architecture, with only what differs from `SaliencyModule`."""

from collections.abc import Callable

from torch.optim import Optimizer

from sodlab.errors import SodlabError
from sodlab.losses import WeightedSum
from sodlab.models import Network
from sodlab.training.module import ParameterGroup, SaliencyModule


class UNetModule(SaliencyModule):
    """Trains the pretrained encoder at `backbone_lr_scale` times the decoder's rate."""

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Callable[[int], float],
        backbone_lr_scale: float = 1.0,
    ) -> None:
        super().__init__(network, loss, optimizer, rate)
        if backbone_lr_scale < 0:
            raise SodlabError(f"backbone_lr_scale must be at least 0, but is {backbone_lr_scale}.")
        self._backbone_lr_scale = backbone_lr_scale

    def parameter_groups(self) -> list[ParameterGroup]:
        encoder = set(self.network.get_submodule("backbone").parameters())
        trained = [p for p in self.parameters() if p.requires_grad]
        return [
            {"params": [p for p in trained if p not in encoder]},
            {"params": [p for p in trained if p in encoder], "lr_scale": self._backbone_lr_scale},
        ]
