"""The settings below `trainer`: Lightning's arguments, and those that sodlab must own."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from sodlab.errors import SodlabError

Count = Annotated[int, Field(strict=True, gt=0)]
Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_Whole = Annotated[int, Field(strict=True, ge=0)]
_Share = Annotated[float, Field(ge=0, le=1)]

OWNED = {
    "max_epochs": "epochs",
    "max_steps": "max_updates",
    "limit_train_batches": "train_fraction, max_updates or debug=fast",
    "limit_test_batches": "test_sets, or debug=fast",
    "limit_predict_batches": "`sodlab predict` on fewer images",
    "fast_dev_run": "debug=fast",
    "callbacks": "callbacks",
    "logger": "logger",
    "default_root_dir": "output_root",
    "enable_checkpointing": "checkpoint, and `sodlab prune` to free the disk",
    "use_distributed_sampler": "trainer.devices, with which each rank gets its share",
    "plugins": "trainer.precision, or hydra/launcher",
    "barebones": "logger=none",
    "model_registry": "`sodlab export`",
}
"""The Trainer's arguments on which a run's guarantees rest, each with what to use instead."""

OBSERVING = {
    *("accelerator", "devices", "strategy", "log_every_n_steps", "checkpoint_minutes"),
    *("num_sanity_val_steps", "enable_progress_bar", "enable_model_summary", "profiler"),
    *("detect_anomaly", "inference_mode", "enable_autolog_hparams"),
    *("reload_dataloaders_every_n_epochs", "num_nodes"),
}
"""The keys that say where and how a run is carried out and watched, and so are not hashed."""

# sodlab carries these out itself.
_NOT_PASSED_ON = {
    *("accelerator", "precision", "strategy", "profiler", "sync_batchnorm", "overfit_batches"),
    *("compile", "checkpoint_minutes", "tf32"),
}


class TrainerSettings(BaseModel, extra="forbid", frozen=True):
    """The keys below `trainer`, named as in Lightning where it has them."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    precision: Literal["auto"] | Precision
    accumulate_grad_batches: Count
    gradient_clip_val: Annotated[float, Field(gt=0)] | None
    log_every_n_steps: Count
    devices: Count = 1
    num_nodes: Count = 1
    sync_batchnorm: bool = False
    compile: bool = False
    benchmark: bool | None = None
    deterministic: bool | Literal["warn"] | None = None
    tf32: bool | Literal["convolutions"] = "convolutions"
    checkpoint_minutes: Annotated[float, Field(ge=0)] = 10

    strategy: Literal[
        "auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false"
    ] = "auto"
    min_epochs: _Whole | None = None
    min_steps: _Whole | None = None
    max_time: (
        Annotated[str, Field(pattern=r"^\d+(:\d+){3}$")]
        | dict[Literal["weeks", "days", "hours", "minutes", "seconds"], _Whole]
        | None
    ) = None
    limit_val_batches: _Whole | _Share | None = None
    val_check_interval: Count | _Share | None = None
    check_val_every_n_epoch: Count = 1
    num_sanity_val_steps: Annotated[int, Field(strict=True, ge=-1)] = 0
    overfit_batches: _Whole = 0
    gradient_clip_algorithm: Literal["norm", "value"] | None = None
    inference_mode: bool = True
    detect_anomaly: bool = False
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    enable_progress_bar: bool = False
    enable_model_summary: bool = False
    enable_autolog_hparams: bool = True
    reload_dataloaders_every_n_epochs: _Whole = 0

    @property
    def world_size(self) -> int:
        """The number of devices on all nodes together."""
        return self.devices * self.num_nodes

    def passed_on(self) -> dict[str, Any]:
        """Return the arguments that the Trainer gets as they are."""
        return self.model_dump(exclude=_NOT_PASSED_ON)

    @model_validator(mode="before")
    @classmethod
    def _refuse_owned(cls, given: object) -> object:
        for name in OWNED.keys() & given if isinstance(given, dict) else ():
            raise SodlabError(f"trainer.{name} is sodlab's to set. Use {OWNED[name]}.")
        return given

    @field_validator("limit_val_batches", "val_check_interval", "gradient_clip_algorithm")
    @classmethod
    def _unset_at_default(cls, value: object) -> object:
        """Keep Lightning's default out of the hash. A whole 1 counts batches, and is not it."""
        return None if value == "norm" or (isinstance(value, float) and value == 1) else value

    @field_validator("benchmark", "deterministic")
    @classmethod
    def _unset_when_off(cls, value: object) -> object:
        """Keep torch's default out of the hash."""
        return value or None

    @field_validator("precision", mode="before")
    @classmethod
    def _spell_out(cls, precision: object) -> object:
        short = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
        return short.get(str(precision), precision)
