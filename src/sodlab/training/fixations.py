"""The LightningModule that learns where people look."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar, cast

import torch
from torch import Tensor
from torch.optim import Optimizer

from sodlab.data.batches import ScoringBatch, TrainingBatch
from sodlab.data.layers.base import Layer
from sodlab.data.layers.fixations import Fixations
from sodlab.errors import SodlabError
from sodlab.losses import Loss, WeightedSum
from sodlab.metrics import FixationMetrics, FixationPool, fixation_density
from sodlab.metrics.names import FIXATIONS
from sodlab.models import Logits, Network
from sodlab.precision import in_float32
from sodlab.training.module import ParameterGroup, SaliencyModule, at_mask_sizes
from sodlab.training.schedules import Rate

if TYPE_CHECKING:
    from sodlab.training.datamodule import SaliencyDataModule

_LAYER = "fixations"


class FixationModule(SaliencyModule):
    """Trains a network to predict the density of fixations, as a softmax over its pixels.

    The target is the layer `fixations`, blurred after augmentation. A map is the density, scaled to
    a peak of 255. It takes `SaliencyModule`'s arguments but `procedure`, and has its shapes.

    Args:
        blur: The target's Gaussian, as a share of the side of a square as large as the input.
            The default is about a degree of vision in the usual sets.

    Example:
        `sodlab train experiment=quickstart_fixations`
    """

    uses_softmax = True
    needs_masks = False
    target_layers: ClassVar[Mapping[str, type[Layer]]] = {_LAYER: Fixations}
    scored_layers = (_LAYER,)
    validated_scores = FIXATIONS.scores

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        blur: float = 0.035,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale)
        if not 0 < blur <= 1:
            raise SodlabError(f"blur is a share of the image's side, in (0, 1], but is {blur}.")
        self._blur = blur

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        outputs, counts = self.supervised(self(batch.images)), batch.layers[_LAYER]
        with in_float32(self.device):
            density = fixation_density(counts, self._blur * math.sqrt(counts.shape[2:].numel()))
            peaks = density.amax((2, 3), keepdim=True)
            return self.loss(outputs, density / peaks.where(peaks > 0, 1))

    def saliency(self, logits: Logits) -> Tensor:
        relative = (logits.final - logits.final.amax((2, 3), keepdim=True)).exp()
        # Rounded to 0, a faint tail would be called impossible, which KL punishes without measure.
        return relative.clamp(min=1 / 255)

    def setup(self, stage: str) -> None:
        # Every rank reads all validation fixations, which are each image's negatives.
        data = cast("SaliencyDataModule", self.trainer.datamodule)  # type: ignore[attr-defined]
        layer = cast(Fixations, (data.val_set or data.training_set).layers[_LAYER])
        every = (torch.from_numpy(layer.load(sample, _LAYER)[..., 0]) for sample in data.val_split)
        self._sigma_of = layer.sigma_of
        self.validation_metrics = FixationMetrics(sigma=layer.sigma, pool=FixationPool(every))

    def validation_step(self, batch: ScoringBatch) -> None:
        fixations = [layers[_LAYER][..., 0] for layers in batch.layers]
        scored = at_mask_sizes(self.predict_maps(batch.inputs), fixations)
        self.validation_metrics.update(*scored, [*map(self._sigma_of, batch.names)])
