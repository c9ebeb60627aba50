"""The services that a policy's hook gets from its run: a stored decision, and trained models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sodlab.augment.context import Decision
from sodlab.config.assembly import build_datamodule, stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.prerequisites import prerequisite_settings
from sodlab.config.settings import Settings
from sodlab.config.staleness import staleness
from sodlab.config.user_code import user_code
from sodlab.console import log
from sodlab.data.sets import Inventory, Sample
from sodlab.engine.attempts import START_OVER, own_checkpoint
from sodlab.engine.placement import place_run
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.errors import SodlabError
from sodlab.inference.network import NetworkPredictor
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Holdout
from sodlab.scoring.predictors import score_predictor
from sodlab.training.hardware import choose_device


@dataclass
class PolicyContext:
    """The engine's `RunContext`.

    Attributes:
        settings: Those of the run that has the policy.
        training_set: Its set.
        val_set: Its own validation set, if any.
        holdout: Its split, which a prerequisite shares.
        folder: Where decisions are stored; `None` stores none.
        train_prerequisite: Finishes the run of some settings, or raises; `None` trains none.
    """

    settings: Settings
    training_set: Inventory
    val_set: Inventory | None
    holdout: Holdout
    folder: RunFolder | None = None
    train_prerequisite: Callable[[Settings], object] | None = None

    def decide_once(
        self, file_name: str, kind: type[Decision], decide: Callable[[], Decision]
    ) -> Decision:
        if not self.folder:
            return decide()
        if not (file := self.folder.path / file_name).exists():
            if self.folder.checkpoint_file("last").exists():
                raise SodlabError(f"{file} is missing, so the run cannot go on. {START_OVER}")
            decision = decide()
            self.folder.check_still_held()
            write_document(file, decision)
        return read_document(file, kind)

    def score(
        self, model: Path | str, samples: Sequence[Sample], score: str, protocol: str
    ) -> tuple[Path, list[float]]:
        if isinstance(model, Path):
            return self._scores(model, samples, score, protocol)
        settings = prerequisite_settings(self.settings, model)
        code = user_code(stored_config(settings))
        needs = f"The policy needs the {settings.augment['name']} run of this seed"
        initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        val_fingerprint = self.val_set.fingerprint if self.val_set else None
        data = build_datamodule(settings, self.training_set, self.holdout, val_set=self.val_set)
        side = data.pair_loader.working_side
        config_hash = identity_hash(
            settings, self.training_set.fingerprint, initial_weights, val_fingerprint, side
        )
        for is_trained in (False, True):
            if (run := place_run(settings, config_hash, self.holdout).folder).path.exists():
                with run.locked():
                    if _is_ready(run, settings, code):
                        return self._scores(run.path, samples, score, protocol)
            if not self.train_prerequisite:
                raise SodlabError(
                    f"{needs}, which is not finished. Train it first, or set augment.{model}=RUN."
                )
            if not is_trained:
                log(f"{needs}, which goes first.")
                self.train_prerequisite(settings)
        raise SodlabError(
            f"{needs}, which was trained on other data or code than this job began with. "
            "Repeat the command."
        )

    def _scores(
        self, model: Path, samples: Sequence[Sample], score: str, protocol: str
    ) -> tuple[Path, list[float]]:
        module, trained = load_trained(model, self.settings.stale)
        device = choose_device(self.settings.trainer.accelerator)
        predictor = NetworkPredictor(
            module.to(device), trained.image_size, self.settings.batch_size
        )
        if not samples:
            return checkpoint_at(model), []
        result = score_predictor(
            predictor,
            Inventory(samples),
            label="the policy's samples",
            protocol=protocol,
            device=device,
        )
        return checkpoint_at(model), [float(value or 0) for value in result.images[score]]


def _is_ready(run: RunFolder, settings: Settings, code: dict[str, str]) -> bool:
    """Say whether a prerequisite is finished and not stale. One without its weights is refused."""
    if not run.has_record() or (record := run.record()).status != "finished":
        return False
    if settings.stale != "keep" and staleness(record, settings, code):
        return False
    try:
        own_checkpoint(run, settings.checkpoint)
    except SodlabError as error:
        raise SodlabError(
            str(error),
            f"This run's policy needs that one. Its command has augment={settings.augment['name']} "
            f"seed={settings.seed}.",
        ) from None
    return True
