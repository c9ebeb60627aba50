"""Training WSS: from tags to a foreground map, to labels, to self-training."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar, Protocol, cast, runtime_checkable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from sodlab.data.batches import TrainingBatch
from sodlab.data.layers.base import Layer
from sodlab.data.layers.kinds import Tags
from sodlab.data.layers.transforms import Resize
from sodlab.errors import SodlabError
from sodlab.losses import Loss, WeightedSum
from sodlab.models import WSS, Network
from sodlab.models.layers import resize_like
from sodlab.models.wss import Foreground, TagClassifier
from sodlab.precision import in_float32
from sodlab.training.module import ParameterGroup, SaliencyModule, as_network_images
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate

_LAYER = "tags"
_OWN_PREDICTION_SHARE = 0.05
_LONGEST_LABEL_SIDE, _MOST_TAGS = 1024, 100_000


@runtime_checkable
class Refiner(Protocol):
    """What snaps a map to its image's edges, as `sodlab.inference.DenseCRF` does."""

    def refine(self, image: np.ndarray, saliency: np.ndarray) -> np.ndarray:
        """Return (H, W) in [0, 1], given (H, W, 3) uint8 RGB and (H, W) in [0, 1]."""


class WSSModule(SaliencyModule):
    """WSS's LightningModule, which learns from the layer `tags` and never reads a mask.

    The tags teach the FIN throughout. After the first stage, each step also refines the FIN's maps
    into labels, and applies the `loss` to those and the decoder's output. No label is stored, so a
    step depends on the weights alone. It takes `SaliencyModule`'s arguments, and has its shapes.

    Args:
        refiner: Makes the labels. Without one, they are the FIN's thresholded maps.
        tag_stage: The share of the updates, at the start, that learn from the tags alone.
        threshold: Where the FIN's map parts object from background.
        label_size: The side of the square at which labels are made, on the CPU.
        smoothing: The μ of global smooth pooling, from the maximum near 0 to the mean.
        absent_weight: The weight of an absent tag in the cross-entropy.
        sparsity: The weight of the sum of the FIN's map.
        most_tags: The classifier's outputs, of which the set's tags take the first.

    Example:
        `sodlab train experiment=quickstart_weak module.tag_stage=0.3`
    """

    needs_masks = False
    target_layers: ClassVar[Mapping[str, type[Layer]]] = {_LAYER: Tags}

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
        refiner: Refiner | None = None,
        tag_stage: float = 0.4,
        threshold: float = 0.53,
        label_size: int = 64,
        smoothing: float = 100.0,
        absent_weight: float = 0.02,
        sparsity: float = 1e-5,
        most_tags: int = 1000,
    ) -> None:
        super().__init__(network, loss, optimizer, rate, backbone_lr_scale, procedure)
        if not isinstance(network, WSS):
            raise SodlabError(f"WSSModule needs model=wss, not a {type(network).__name__}.")
        for name, value, wanted, fits in (
            ("tag_stage", tag_stage, "in [0, 1)", 0 <= tag_stage < 1),
            ("threshold", threshold, "in (0, 1)", 0 < threshold < 1),
            ("label_size", label_size, "8 to 1,024", 8 <= label_size <= _LONGEST_LABEL_SIDE),
            ("smoothing", smoothing, "above 0", smoothing > 0),
            ("absent_weight", absent_weight, "above 0", absent_weight > 0),
            ("sparsity", sparsity, "at least 0", sparsity >= 0),
            ("most_tags", most_tags, "2 to 100,000", 2 <= most_tags <= _MOST_TAGS),
        ):
            if not fits:
                raise SodlabError(f"{name} must be {wanted}, but is {value}.")
        self.classifier = TagClassifier(network, most_tags, smoothing)
        self._refiner, self._tag_stage, self._threshold = refiner, tag_stage, threshold
        self._to_label_size = Resize((label_size, label_size))
        self._absent_weight, self._sparsity = absent_weight, sparsity

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        run = self._run_compiled or cast(WSS, self.network).forward_with_foreground
        (final, _), foreground = run(as_network_images(batch.images))
        from_tags = self._tag_loss(foreground, batch.layers[_LAYER].flatten(1))
        if self._is_in_tag_stage():
            # DDP waits for a gradient of every parameter, the decoder's too.
            return Loss(from_tags + 0 * final.mean(), {"tags": from_tags})
        with in_float32(self.device):
            labels = resize_like(self.labels(batch.images, foreground.logits), final)
            targets = labels.lerp((final > 0).float(), _OWN_PREDICTION_SHARE)
            total, terms = self.loss([final], targets)
        return Loss(total + from_tags, terms | {"tags": from_tags})

    @torch.no_grad()
    def labels(self, images: Tensor, foreground: Tensor) -> Tensor:
        """Return (N, 1, label_size, label_size) labels of 0 and 1.

        Args:
            images: (N, 3, H, W) RGB levels from 0 to 255.
            foreground: The FIN's (N, 1, h, w) logits.
        """
        resized, offset = self._to_label_size.planes, math.log(1 / self._threshold - 1)
        # Lest a step that has overflowed reach the refiner. Its loss is NaN all the same.
        maps = (resized(foreground) + offset).sigmoid().nan_to_num()
        if self._refiner:
            photographs = resized(images[:, :3].float()).round().byte().permute(0, 2, 3, 1)
            pairs = photographs.cpu().numpy(), maps[:, 0].cpu().numpy()
            maps = maps.new_tensor(np.stack([*map(self._refiner.refine, *pairs)]))[:, None]
        return (maps > 0.5).float()

    def compile_training(self) -> None:
        self._run_compiled = torch.compile(cast(WSS, self.network).forward_with_foreground)

    def _tag_loss(self, foreground: Foreground, tags: Tensor) -> Tensor:
        logits, count = self.classifier(foreground), tags.shape[1]
        if count > logits.shape[1]:
            raise SodlabError(f"The set has {count} tags. Set module.most_tags={count}.")
        weights = tags + self._absent_weight * (1 - tags)
        entropy = F.binary_cross_entropy_with_logits(
            logits[:, :count], tags, weights, reduction="sum"
        )
        return (entropy + self._sparsity * foreground.logits.sigmoid().sum()) / len(tags)

    def _is_in_tag_stage(self) -> bool:
        """Say so by the update's number. The dry run has none, and tries the whole loss."""
        if self._trainer is None:
            return False
        return self.global_step < math.floor(self._tag_stage * self._total_updates())
