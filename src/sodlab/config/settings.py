"""The settings of a run, checked. `docs/configuration.md` explains each."""

import os
import re
from operator import attrgetter, not_
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from sodlab.config.targets import stable_name
from sodlab.config.trainer import Count, TrainerSettings
from sodlab.config.trees import checked_values
from sodlab.config.upgrade import names_single_stride_trunk, upgraded
from sodlab.errors import SodlabError, first_few, suggest
from sodlab.metrics.names import check_monitored, select_scores
from sodlab.metrics.protocols import protocol_named

Node = dict[str, Any]
"""A component as the config has it: `_target_`, and the arguments of that class."""

# At 16, a stage strides over one pixel, and the CPU's bfloat16 kernel gives it wrong gradients.
Side = Annotated[int, Field(strict=True, ge=32, le=4096)]
Stale = Literal["retrain", "keep"]
Fusion = Literal["two_streams", "channels", "none"]

INCIDENTAL_KEYS = {
    *("study", "data_root", "output_root", "cache_root", "workers", "logger"),
    *("test_sets", "protocol", "extra_scores", "fresh", "stale", "sample_cache_gb"),
}
"""The keys that say where and how a run is carried out, watched and tested, not what it learns."""

NETWORK_KEYS = ("inputs", "fusion", "backbone", "model", "module")
"""The components that decide a map."""

OBSERVES_ONLY = "observes_only"
"""The key that marks a callback as one which cannot change the weights."""
_OBSERVING_CALLBACKS = re.compile(
    r"pytorch_lightning\.callbacks\.\w*(Monitor|ProgressBar|ModelSummary|ModelCheckpoint)"
)
_FILE_NAME = re.compile(r"\w[\w.+-]*")
_LONGEST_SET_NAME = 200  # in bytes, so that its results' file names fit into 255
_MOST_FAULTS_SHOWN = 10
# For new runs only, so that no stored one is ever shut out by them.
_MOST = {
    "seed": 2**128 - 1,
    "batch_size": 65_536,
    "epochs": 1_000_000,
    "max_updates": 1_000_000_000,
    "workers": 256,
    "trainer.devices": 64,
    "trainer.num_nodes": 256,
    "trainer.accumulate_grad_batches": 65_536,
    "trainer.log_every_n_steps": 1_000_000_000,
}
_MOST_BATCH_PIXELS = 2**30


def absolute(path: Path) -> Path:
    """Return a path that means the same from any working directory, and on any system."""
    if "\0" in str(path):
        raise SodlabError(f"The path {path} holds a null character. Remove it.")
    # Unlike pathlib's, this takes `~name` for a folder if there is no such user, as a shell does.
    return Path(os.path.expanduser(str(path).replace("\\", "/"))).absolute()  # noqa: PTH111


def numeral_as_text(value: object) -> object:
    """Return a whole number as text, where a name or a path such as `2024` is wanted."""
    return str(value) if type(value) is int else value


def _square_as_side(size: int | tuple[int, int]) -> int | tuple[int, int]:
    return size[0] if isinstance(size, tuple) and size[0] == size[1] else size


def _height_and_width(size: int | tuple[int, int] | None) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size or 0, size or 0)


SideOrSize = Annotated[
    Annotated[Side, Tag("int")] | Annotated[tuple[Side, Side], Tag("[H,W]")],
    Discriminator(lambda size: "[H,W]" if isinstance(size, list | tuple) else "int"),
    AfterValidator(_square_as_side),
]
Place = Annotated[Path, BeforeValidator(numeral_as_text), AfterValidator(absolute)]


class Settings(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """A resolved config.

    A key with a default here stays out of a run's identity while it has that value. So give each
    new key the default that keeps the old behaviour, and never change a default.
    """

    seed: Annotated[int, Field(strict=True, ge=0)]
    study: str
    data_root: Place
    output_root: Place
    cache_root: Place | None = None
    sample_cache_gb: Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)] = 20.0

    image_size: SideOrSize | None
    crop_size: SideOrSize | None = None
    working_size: Literal["auto"] | Side | None = None
    batch_size: Count
    group_by_size: bool = False
    epochs: Count | None
    max_updates: Count | None
    epoch_size: Literal["split", "list"] = "list"

    train_fraction: Annotated[float, Field(strict=True, gt=0, le=1)] = 1.0
    val_set: Node | None = None
    val_fraction: Annotated[float, Field(ge=0, lt=1)]
    monitor: str
    checkpoint: Literal["best", "last"]
    init_from: Place | None = None
    fresh: bool = False
    stale: Stale = "retrain"
    overlap: Literal["stop", "drop", "keep"] = "stop"

    protocol: str
    extra_scores: list[str] = []
    workers: Literal["auto"] | Annotated[int, Field(strict=True, ge=0)]

    dataset: Node
    test_sets: dict[str, Node] = {}
    augment: Node
    # A run on images alone has no such key.
    inputs: dict[str, Node] = Field({}, exclude_if=not_)
    fusion: Fusion | None = Field(None, exclude_if=not_)
    backbone: Node
    vit_pyramid: bool = True  # `upgraded` gives an older run what it had
    model: Node
    module: Node
    loss: Node
    optimizer: Node
    scheduler: Node
    trainer: TrainerSettings
    logger: Node
    callbacks: dict[str, Node] = {}
    debug: str | None = None
    # No part of a run, so these are neither stored nor hashed.
    postprocess: dict[str, Node] = Field({}, exclude=True)
    baseline: dict[str, Any] = Field({}, exclude=True)

    @property
    def study_folder(self) -> Path:
        return self.output_root / self.study

    @property
    def cache_folder(self) -> Path:
        return self.cache_root or self.output_root / "cache"

    @property
    def held_out_fraction(self) -> float:
        """The share of the training set that validation takes."""
        return self.val_fraction if self.val_set is None else 0

    @property
    def has_pyramid_on_vit(self) -> bool | None:
        """`vit_pyramid`, or `None` where the config names no trunk that could get one."""
        return self.vit_pyramid if names_single_stride_trunk([self.backbone, self.model]) else None

    @property
    def is_validated(self) -> bool:
        has_images = self.val_set is not None or self.val_fraction or self.trainer.overfit_batches
        return bool(has_images) and self.trainer.limit_val_batches != 0

    @field_validator("study", mode="before")
    @classmethod
    def _name_a_study_without_experiment(cls, study: object) -> object:
        return "default" if study is None else study

    @field_validator("extra_scores")
    @classmethod
    def _check_scores(cls, scores: list[str]) -> list[str]:
        return scores and list(select_scores(scores))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        check_monitored(self.monitor)
        protocol_named(self.protocol)
        if self.epochs is None and self.max_updates is None:
            raise SodlabError("The run has no length. Set epochs or max_updates.")
        if self.checkpoint == "best" and not self.is_validated:
            cause = (
                "val_fraction"
                if self.trainer.limit_val_batches != 0
                else "trainer.limit_val_batches"
            )
            raise SodlabError(
                f"checkpoint=best needs a validation split, but {cause} is 0. "
                "Set checkpoint=last, or val_fraction=0.1."
            )
        if self.fusion not in (None, "none") and not self.inputs:
            raise SodlabError(
                f"fusion={self.fusion} has nothing to add to the image. Choose what the network "
                "reads, as with inputs=depth or inputs=flow."
            )
        if self.trainer.overfit_batches and not self.debug:
            raise SodlabError("trainer.overfit_batches gives no result. Add debug=overfit.")
        if self.batch_size % (devices := self.trainer.world_size):
            nodes = self.trainer.num_nodes
            raise SodlabError(
                f"batch_size={self.batch_size} is shared by the devices, so it must be a multiple "
                f"of trainer.devices={self.trainer.devices}"
                f"{f' times trainer.num_nodes={nodes}' * (nodes > 1)}."
            )
        if self.image_size is None and self.batch_size > devices and not self.group_by_size:
            raise SodlabError(
                f"image_size=null keeps each image's own size, which needs batch_size={devices}: "
                "one image per device. For a larger batch, use trainer.accumulate_grad_batches "
                "or group_by_size=true."
            )
        if self.group_by_size and (self.image_size or self.trainer.sync_batchnorm):
            # Synchronised norms would wait for ever where devices have unequal numbers of sizes.
            raise SodlabError(
                "group_by_size=true needs image_size=null and trainer.sync_batchnorm=false."
            )
        crop, whole = map(_height_and_width, (self.crop_size, self.image_size))
        if crop[0] > whole[0] or crop[1] > whole[1]:
            typed = self.crop_size if crop[0] == crop[1] else f"[{crop[0]},{crop[1]}]"
            raise SodlabError(
                f"crop_size={typed} needs an image_size at least as large. "
                "Lower it, or set crop_size=null."
            )
        study = PurePath(self.study)
        if not study.parts or study.is_absolute() or ".." in study.parts or "\0" in self.study:
            raise SodlabError(f"study='{self.study}' must name a folder below output_root.")
        for name in self.test_sets:
            if not _FILE_NAME.fullmatch(name) or len(name.encode()) > _LONGEST_SET_NAME:
                raise SodlabError(
                    f"Name the test set '{name:.80}' with up to {_LONGEST_SET_NAME} letters, "
                    "digits, _ and -."
                )
        return self


def observes_only(callback: Node) -> bool:
    """Say whether a callback's node is marked as observing, or is one of Lightning's that do."""
    is_known = _OBSERVING_CALLBACKS.fullmatch(stable_name(str(callback.get("_target_"))))
    return callback.get(OBSERVES_ONLY) is True or bool(is_known)


def checked_settings(config: object) -> Settings:
    """Check a resolved config, which may come from a stranger, and report every fault."""
    for value in checked_values(config):
        if isinstance(value, str) and "${" in value:
            raise SodlabError(
                f"A resolved config must hold no interpolation, but has '{value:.80}'."
            )
    try:
        return Settings.model_validate(upgraded(config))
    except ValidationError as error:
        raise SodlabError(*describe_faults(error)) from None


def check_limits(settings: Settings) -> None:
    """Refuse the settings of a new run if they are absurdly large, or would defeat each other."""
    if settings.trainer.benchmark and settings.trainer.deterministic:
        raise SodlabError(
            "trainer.benchmark picks kernels by their timing, which trainer.deterministic cannot "
            "repeat. Set one of them to false."
        )
    for key, most in _MOST.items():
        if isinstance(value := attrgetter(key)(settings), int) and value > most:
            raise SodlabError(f"{key} is {value!s:.40}, but should be at most {most:,}.")
    height, width = _height_and_width(settings.crop_size or settings.image_size)
    if settings.batch_size // settings.trainer.world_size * height * width > _MOST_BATCH_PIXELS:
        raise SodlabError(
            f"batch_size={settings.batch_size} at {width}×{height} gives a device more than "
            f"{_MOST_BATCH_PIXELS:,} pixels at once. Lower batch_size or image_size."
        )


def describe_faults(error: ValidationError, key: str = "") -> list[str]:
    """Word what pydantic found, a line per key, for a value that stands at `key` in the config."""
    wants: dict[str, list[str]] = {}
    for fault in error.errors():
        # pydantic adds the alternative of a union that it tried, such as `literal['auto']`.
        steps = [str(step) for step in fault["loc"] if not _is_type_name(str(step))]
        where = ".".join(filter(None, [key, *steps])) or "The config"
        if fault["type"] == "value_error":
            wants.setdefault(str(fault["ctx"]["error"]), [])
        elif fault["type"] == "extra_forbidden":
            known = (TrainerSettings if steps[:-1] == ["trainer"] else Settings).model_fields
            wants.setdefault(f"There is no setting '{where}'. {suggest(steps[-1], known)}", [])
        elif fault["type"] == "missing":
            wants.setdefault(f"{where} is not set.", [])
        else:
            wanted = wants.setdefault(f"{where} is {fault['input']!r:.80}, but should be", [])
            if (words := _what_is_wanted(fault)) not in wanted:
                wanted.append(words)
    lines = [f"{start} {' or '.join(ends)}." if ends else start for start, ends in wants.items()]
    return first_few(lines, _MOST_FAULTS_SHOWN)


def _what_is_wanted(fault: ErrorDetails) -> str:
    """Return the words that follow "should be". pydantic's own do not all fit there."""
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "path_type" or context.get("class") == "Path":
        return "one path"
    if kind == "sequence_str" or context.get("class") == "Sequence":
        return "a list"
    if kind in ("too_short", "too_long"):
        bound, count = ("least", "min_length") if kind == "too_short" else ("most", "max_length")
        return f"a list of at {bound} {context[count]}"
    if fault["msg"].startswith("Input should be "):
        return fault["msg"].removeprefix("Input should be ").partition(", unable")[0]
    return f"another value ({fault['msg']})"


def _is_type_name(step: str) -> bool:
    return step in ("int", "float", "str", "bool") or step.startswith("constrained-") or "[" in step
