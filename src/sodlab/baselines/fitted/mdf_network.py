"""MDF's network: a frozen backbone that describes windows, and a perceptron on top of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Semaphore
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sodlab.baselines.fitted.base import Arrays, Options
from sodlab.console import Progress
from sodlab.data.keys import Purpose, keyed_seed
from sodlab.data.threads import usable_cores
from sodlab.errors import SodlabError, first_line, lines_of
from sodlab.models.backbone import Backbone, without_pyramids
from sodlab.models.budget import parameter_budget

_VIEWS, _HIDDEN = 3, 300
# Features keep a coarse place, as those of AlexNet's dense layers do.
_GRID = 2
_LEVELS = (-3, -2)
_PIXELS_PER_PASS = 32 * 64 * 64
_BATCH, _RATE, _DECAY, _DROPOUT = 128, 3e-4, 0.1, 0.8
# timm builds a whole classifier, and then drops what features do not need.
_SPARE_PARAMETERS = 200_000_000


class BackboneOptions(Options, frozen=True):
    """The arguments of a `Backbone`. The path of `weights` is no part of what is fitted."""

    name: Annotated[str, Field(max_length=200)]
    pretrained: bool
    weights: Annotated[str | None, Field(exclude=True)] = None


class _Trunk(Backbone):
    """A backbone's two levels before its last, which is too coarse for a small window."""

    def _trunk_options(self) -> dict[str, Any]:
        return {"out_indices": _LEVELS}


class RegionNetwork(nn.Module):
    """Gives the probability that a region is salient, from three windows around it.

    Attributes:
        mean_colour: The (3,) uint8 colour that the backbone sees as 0.
    """

    feature_mean: Tensor
    feature_deviation: Tensor

    def __init__(self, options: BackboneOptions, window: int) -> None:
        super().__init__()
        weights = Path(options.weights).expanduser() if options.weights else None
        with without_pyramids():
            backbone = _Trunk(options.name, options.pretrained, weights, image_size=window)
        self.backbone = backbone.eval().to(memory_format=torch.channels_last)
        self.mean_colour = np.rint(255 * backbone.mean.numpy().ravel()).astype(np.uint8)
        width = _VIEWS * _GRID**2 * sum(backbone.channels)
        self.register_buffer("feature_mean", torch.zeros(width))
        self.register_buffer("feature_deviation", torch.ones(width))
        self.perceptron = nn.Sequential(
            *(nn.Dropout(_DROPOUT), nn.Linear(width, _HIDDEN), nn.Tanh()),
            *(nn.Linear(_HIDDEN, _HIDDEN), nn.Tanh()),
            nn.Linear(_HIDDEN, 2),
        ).eval()
        # torch spreads a pass over several cores itself.
        self._free_cores = Semaphore(max(usable_cores() // torch.get_num_threads(), 1))
        try:
            self.features(np.zeros((1, _VIEWS, window, window, 3), np.uint8))
        except (AssertionError, RuntimeError) as error:
            raise SodlabError(
                f"{options.name} cannot take windows of {window} pixels ({first_line(error)}). "
                "Change baseline.window or backbone.name."
            ) from error

    @classmethod
    def untrained(cls, options: BackboneOptions, window: int, seed: int) -> Self:
        """Build it on the backbone's pretrained weights, which are downloaded once."""
        with _seeded(keyed_seed(seed, Purpose.WEIGHTS)):
            try:
                return cls(options, window)
            except SodlabError as error:
                message = "\n".join(lines_of(error)).replace("image_size=", "baseline.window=")
                message = re.sub(r"\bbackbone\.(?=\w)", "baseline.backbone.", message)
                raise SodlabError(*message.splitlines()) from error

    @classmethod
    def from_arrays(cls, backbone: str, window: int, arrays: Arrays) -> Self:
        """Build it from what `arrays` gave, without a download."""
        most = 2 * sum(array.size for array in arrays.values()) + _SPARE_PARAMETERS
        with _seeded(0), parameter_budget(most, "its backbone is far larger than its weights"):
            network = cls(BackboneOptions(name=backbone, pretrained=False), window)
        if _layout(arrays) != _layout(network.arrays()):
            raise SodlabError(f"its weights do not fit a perceptron on {backbone}")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise SodlabError("some of its weights are not finite")
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network

    def arrays(self) -> Arrays:
        """Return all the weights, the backbone's too."""
        return {name: tensor.contiguous().numpy() for name, tensor in self.state_dict().items()}

    @torch.inference_mode()
    def features(self, windows: np.ndarray) -> np.ndarray:
        """Return the (n, d) features of (n, 3, side, side, 3) uint8 RGB windows."""
        images = torch.from_numpy(windows).flatten(0, 1).permute(0, 3, 1, 2)
        batches = images.split(max(_PIXELS_PER_PASS // images[0, 0].numel(), 1))
        with self._free_cores:
            pooled = [_pooled(self.backbone(batch / 255)) for batch in batches]
        return torch.cat(pooled).reshape(len(windows), -1).numpy()

    @torch.inference_mode()
    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return the (n,) probabilities of being salient."""
        # Stored weights can be finite, and still overflow.
        return self._logits(torch.from_numpy(features)).softmax(dim=1)[:, 1].nan_to_num().numpy()

    def learn(self, features: np.ndarray, is_object: np.ndarray, epochs: int, seed: int) -> None:
        """Train the perceptron on (n, d) features, with cross-entropy."""
        rows, targets = torch.from_numpy(features), torch.from_numpy(is_object).long()
        deviation, self.feature_mean = torch.std_mean(rows, dim=0)
        # With a floor, or a feature that hardly varies would be mostly noise.
        self.feature_deviation = (deviation + deviation.mean() / 10).clamp(min=1e-12)
        optimizer = torch.optim.AdamW(
            self.perceptron.parameters(), _RATE, weight_decay=_DECAY, fused=True
        )
        updates = epochs * -(-len(rows) // _BATCH)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
        self.perceptron.train()
        with _seeded(keyed_seed(seed, Purpose.ORDER)), Progress("Training", epochs) as progress:
            for _ in range(epochs):
                for batch in torch.randperm(len(rows)).split(_BATCH):
                    F.cross_entropy(self._logits(rows[batch]), targets[batch]).backward()
                    optimizer.step()
                    optimizer.zero_grad()
                    schedule.step()
                progress.advance()
        self.perceptron.eval()

    def _logits(self, features: Tensor) -> Tensor:
        return self.perceptron((features - self.feature_mean) / self.feature_deviation)


def _pooled(levels: list[Tensor]) -> Tensor:
    return torch.cat([F.adaptive_avg_pool2d(level, _GRID) for level in levels], dim=1)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch's generator for the CPU within the block, and give the caller's state back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _layout(arrays: Arrays) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}
