"""The training and prediction steps that all architectures share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, cast

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics import Metric

from sodlab.data.batches import (
    InputHandling,
    NetworkInput,
    RaggedBatch,
    ScoringBatch,
    TrainingBatch,
    image_count,
)
from sodlab.data.io.scales import Scale
from sodlab.data.layers.base import Layer
from sodlab.data.layers.partial_labels import VALID
from sodlab.data.layers.values import LayerValues
from sodlab.data.resizing import resize_map, size_of
from sodlab.errors import SodlabError
from sodlab.losses import Loss, WeightedSum
from sodlab.metrics import SCORES, SaliencyMetrics
from sodlab.metrics.inputs import scoring_device
from sodlab.models import AuxiliaryLossNetwork, Backbone, Logits, Network
from sodlab.models.layers import new_parameters
from sodlab.precision import in_float32
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import Rate, TorchScheduler

ParameterGroup = dict[str, Any]

# Bounds the memory of prediction, where a training batch of one gives no measure for it.
_MOST_PIXELS_PER_PASS = 2**20


class SaliencyModule(LightningModule):
    """The base LightningModule, which trains a network and predicts its saliency maps.

    Subclasses override `supervised`, `saliency` and `parameter_groups`, or else `compute_loss` and
    `infer`. It takes (N, 3, H, W) uint8 RGB images, and returns `Logits` of (N, 1, H, W).

    Args:
        network: What is trained.
        loss: What is minimised.
        optimizer: Builds the optimizer for the parameter groups.
        rate: A `Rate`, which is stretched over the Trainer's updates, a function that gives the
            learning rate's factor for an update, or the config's scheduler of torch's.
        backbone_lr_scale: The backbone's learning rate, as a factor on that of the rest.
        procedure: How images are resized for prediction, and outputs become maps.

    Attributes:
        image_scale: The white level at which training images of more than 8 bits were read.
        uses_softmax: Whether a map is a softmax over its pixels. A term of the loss must agree.
        needs_originals: Whether `infer` also gets each image at its own size.
        needs_masks: Whether a set without masks is refused.
        input_layers: The layers that follow the image's channels, from the config's `inputs`.
        target_layers: The class of each layer that `compute_loss` takes from `batch.layers`.
        scored_layers: Those of them that `validation_step` gets too.
        validated_scores: Those that validation logs, of which `monitor` names one.

    Example:
        >>> from sodlab.losses import BCE
        >>> from sodlab.models import Backbone, UNet
        >>> network = UNet(Backbone("test_resnet", pretrained=False), widths=[8, 8])
        >>> loss = WeightedSum({"bce": BCE()})
        >>> module = SaliencyModule(network, loss, torch.optim.Adam, lambda _: 1)
        >>> module(torch.zeros(2, 3, 32, 32, dtype=torch.uint8)).final.shape
        torch.Size([2, 1, 32, 32])
    """

    image_scale = Scale()
    uses_softmax = False
    needs_originals = False
    needs_masks = True
    input_layers: Mapping[str, Layer] = MappingProxyType({})
    target_layers: ClassVar[Mapping[str, type[Layer]]] = {}
    scored_layers: ClassVar[Sequence[str]] = ()
    validated_scores: ClassVar[Sequence[str]] = SCORES

    def __init__(
        self,
        network: Network,
        loss: WeightedSum,
        optimizer: Callable[[list[ParameterGroup]], Optimizer],
        rate: Rate | Callable[[int], float],
        backbone_lr_scale: float = 1.0,
        procedure: PredictionProcedure | None = None,
    ) -> None:
        super().__init__()
        self._backbone_lr_scale = checked_scale("backbone_lr_scale", backbone_lr_scale)
        self.network = network.to(memory_format=torch.channels_last)
        self.loss = loss
        self.procedure = procedure or PredictionProcedure()
        self.validation_metrics: Metric = SaliencyMetrics()
        self._build_optimizer = optimizer
        self._rate = partial(self._factor_of, rate) if isinstance(rate, Rate) else rate
        self._run_compiled: Callable[[Tensor], Any] | None = None

    @property
    def input_handling(self) -> InputHandling:
        """How an image becomes the `NetworkInput` that `predict_maps` takes."""
        return InputHandling(
            self.procedure.input_resize, self.needs_originals, dict(self.input_layers)
        )

    def supervised(self, logits: Logits) -> Sequence[Tensor]:
        """Return the outputs that the loss is applied to."""
        return [logits.final, *logits.sides]

    def saliency(self, logits: Logits) -> Tensor:
        """Return the prediction, (N, 1, H, W) in [0, 1]."""
        return logits.final.sigmoid()

    def parameter_groups(self) -> list[ParameterGroup]:
        """Return the optimizer's groups. A group's `lr_scale` multiplies its learning rate."""
        if self._backbone_lr_scale != 1:
            return self._groups_with_backbone_apart()
        return [{"params": [p for p in self.parameters() if p.requires_grad]}]

    def _groups_with_backbone_apart(self) -> list[ParameterGroup]:
        encoder = {
            parameter
            for name, part in self.network.named_modules()
            if name == "backbone" or isinstance(part, Backbone)
            for parameter in part.parameters()
        } - new_parameters(self.network)
        if not encoder and self._backbone_lr_scale != 1:
            raise SodlabError(
                f"{type(self.network).__name__} has no backbone, so module.backbone_lr_scale "
                "would change nothing. Set it to 1."
            )
        trained = [p for p in self.parameters() if p.requires_grad]
        return [
            {"params": [p for p in trained if p not in encoder], "lr_scale": 1.0},
            {"params": [p for p in trained if p in encoder], "lr_scale": self._backbone_lr_scale},
        ]

    def forward(self, images: Tensor) -> Logits:
        """Run the network on (N, 3, H, W) uint8 RGB images."""
        is_plain = not isinstance(self.network, AuxiliaryLossNetwork)
        compiled = self._run_compiled if self.training and is_plain else None
        return (compiled or self.network)(as_network_images(images))

    def with_input_layers(self, batch: TrainingBatch) -> TrainingBatch:
        """Append the input layers to the batch's images, as float32 levels from 0 to 255."""
        if not self.input_layers:
            return batch
        levels = LayerValues(self.input_layers, batch.layers).as_levels()
        return batch._replace(images=torch.cat([batch.images, *levels], dim=1))

    def compute_loss(self, batch: TrainingBatch) -> Loss:
        """Return the loss of a batch of one size, for a training step and for the dry run.

        Where the set has a `Validity`, only the valid pixels count.
        """
        network, masks = self.network, batch.masks / 255
        valid = [batch.layers[VALID]] if VALID in batch.layers else []
        if not isinstance(network, AuxiliaryLossNetwork):
            outputs = self.supervised(self(batch.images))
            with in_float32(self.device):  # SSIM's variances are differences of convolutions
                return self.loss(outputs, masks, *valid)
        images = as_network_images(batch.images)
        logits, auxiliaries = (self._run_compiled or network.forward_with_auxiliaries)(images)
        with in_float32(self.device):
            targets = network.partial_targets(masks, *valid) if valid else network.targets(masks)
            total, terms = self.loss(self.supervised(logits), targets, *valid)
            further = network.auxiliary_losses(auxiliaries, images, masks)
        if taken := further.keys() & {*terms, "loss"}:
            raise SodlabError(
                f"{type(network).__name__} has an auxiliary loss named {min(taken)}, as the loss "
                "or one of its terms is. Rename one of them."
            )
        return Loss(total + sum(further.values()), terms | further)

    def infer(
        self, images: Tensor, originals: Sequence[np.ndarray] = ()
    ) -> Tensor | Sequence[Tensor]:
        """Return what the `procedure` resizes: a (1, h, w) saliency or logits per image.

        Args:
            images: (N, 3, H, W) RGB levels from 0 to 255, at the network's size.
            originals: With `needs_originals`, each as (H, W, 3) uint8 at its own size.
        """
        logits = self(images)
        return logits.final if self.procedure.resized == "logits" else self.saliency(logits)

    def compile_training(self) -> None:
        """Train through `torch.compile`. Prediction and checkpoints stay as they are."""
        network = self.network
        self._run_compiled = torch.compile(
            network.forward_with_auxiliaries
            if isinstance(network, AuxiliaryLossNetwork)
            else network.forward
        )

    @torch.no_grad()
    def predict_maps(self, inputs: Sequence[NetworkInput]) -> list[Tensor]:
        """Return an (H, W) uint8 map per input, at the size of its original image.

        Validation, testing and prediction all come through here. It works in float32 whatever
        precision training had, so that a checkpoint gives the same maps everywhere.
        """
        maps: dict[int, Tensor] = {}
        with in_float32(self.device):
            for group in _equally_sized(inputs):
                images = [inputs[index].image for index in group]
                batch = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2)
                originals = (inputs[index].original for index in group)
                outputs = self.infer(batch, [image for image in originals if image is not None])
                if not torch.stack([output.isfinite().all() for output in outputs]).all():
                    raise SodlabError(
                        "The network predicts NaN or infinity, so its training has diverged. "
                        "Lower optimizer.lr, or set trainer.gradient_clip_val=1."
                    )
                for index, output in zip(group, outputs, strict=True):
                    maps[index] = self.procedure.as_map(output, inputs[index].size)
        return [maps[index] for index in range(len(inputs))]

    def training_step(self, batch: TrainingBatch | RaggedBatch) -> Tensor:
        count = image_count(batch)
        means: dict[str, Any] = defaultdict(int)
        for part in batch.parts:
            total, terms = self.compute_loss(self.with_input_layers(part))
            for name, value in {**terms, "loss": total}.items():
                means[f"train/{name}"] += len(part.images) / count * value
        self.log_dict(means, batch_size=count)
        # As under accumulation, an image weighs no more for being in an epoch's short last batch.
        share = count / batch.full_count if isinstance(batch, RaggedBatch) else 1
        return share * means["train/loss"]

    def validation_step(self, batch: ScoringBatch) -> None:
        maps, masks = at_mask_sizes(self.predict_maps(batch.inputs), batch.masks)
        self.validation_metrics.update(maps, masks, as_levels=True)

    def on_validation_epoch_end(self) -> None:
        scores = self.validation_metrics.compute()
        self.log_dict({f"val/{name}": score for name, score in scores.items()})
        self.validation_metrics.reset()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["image_scale"] = self.image_scale._asdict()

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = self._build_optimizer(_with_layer_decay(self.parameter_groups(), self.network))
        for group in optimizer.param_groups:
            group["lr"] *= group.pop("lr_scale", 1)
        if isinstance(rate := self._rate, TorchScheduler):
            rates = {group["lr"] for group in optimizer.param_groups}
            scheduler, timing = rate.build(optimizer), dict(vars(rate))
            del timing["build"]
            scheduled = {group["lr"] for group in optimizer.param_groups}
            if len(rates) > 1 and len(scheduled) == 1 and any(scheduled):
                raise SodlabError(
                    f"{type(scheduler).__name__} sets one learning rate for all parameters, so "
                    "module.backbone_lr_scale would change nothing. Set it and any "
                    "backbone.layer_decay to 1, or give the scheduler a list of rates, with the "
                    "backbone's last."
                )
        else:
            # A plain function, because LambdaLR would save any other callable in the checkpoint.
            scheduler, timing = LambdaLR(optimizer, lambda at: rate(at)), {"interval": "step"}
        return {
            "optimizer": optimizer,
            "lr_scheduler": cast(Any, {"scheduler": scheduler, **timing}),
        }

    def _factor_of(self, rate: Rate, update: int) -> float:
        return rate.factor_at(update, self._total_updates())

    def _total_updates(self) -> int:
        # Lightning's estimate would start the loader before a resumed epoch is known.
        total = getattr(getattr(self.trainer, "datamodule", None), "total_updates", None)
        return int(total or self.trainer.estimated_stepping_batches)


def as_network_images(levels: Tensor) -> Tensor:
    """Return (N, 3, H, W) levels from 0 to 255 as a network takes them, in [0, 1]."""
    if torch.compiler.is_exporting():  # ONNX has one memory layout
        return levels / 255
    return (levels / 255).contiguous(memory_format=torch.channels_last)


def _with_layer_decay(groups: list[ParameterGroup], network: Network) -> list[ParameterGroup]:
    """Split each group by the factors that the network's backbones put on their layers' rates."""
    scales = {
        backbone.get_parameter(name): scale
        for backbone in network.modules()
        if isinstance(backbone, Backbone)
        for name, scale in backbone.lr_scales
    }
    if not scales:
        return groups
    split = []
    for group in groups:
        alike = defaultdict(list)
        # The undecayed come first, since the first group's rate is the one that is logged.
        for parameter in sorted(group["params"], key=lambda parameter: parameter in scales):
            alike[scales.get(parameter, 1) * group.get("lr_scale", 1)].append(parameter)
        split += [group | {"params": part, "lr_scale": scale} for scale, part in alike.items()]
    return split


def checked_scale(name: str, scale: float) -> float:
    """Return a factor on the learning rate, or refuse a negative one."""
    if scale < 0:
        raise SodlabError(f"{name} must be at least 0, but is {scale}.")
    return scale


def at_mask_sizes(
    maps: Sequence[Tensor], masks: Sequence[np.ndarray]
) -> tuple[list[Tensor], list[Tensor]]:
    """Return maps and masks where they are scored, each map resized as a saved one would be."""
    device = scoring_device(maps[0].device)
    fitted = [
        levels.to(device)
        if levels.shape == mask.shape
        else torch.from_numpy(resize_map(levels.cpu().numpy(), size_of(mask))).to(device)
        for levels, mask in zip(maps, masks, strict=True)
    ]
    return fitted, [torch.from_numpy(mask).to(device) for mask in masks]


def _equally_sized(inputs: Sequence[NetworkInput]) -> Iterator[list[int]]:
    """Yield the indices of inputs that can pass through the network together."""
    alike = defaultdict(list)
    for index, item in enumerate(inputs):
        alike[size_of(item.image)].append(index)
    for (height, width), indices in alike.items():
        most = max(_MOST_PIXELS_PER_PASS // (height * width), 1)
        yield from (indices[start : start + most] for start in range(0, len(indices), most))
