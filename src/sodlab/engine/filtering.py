"""Choosing the composites that a filtered policy drops: those that a trained model finds worst."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from sodlab.config.assembly import stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.settings import Settings
from sodlab.config.user_code import user_code
from sodlab.console import log
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.data.sets import Inventory
from sodlab.engine.attempts import START_OVER, own_checkpoint, staleness
from sodlab.engine.placement import place_run
from sodlab.engine.process import train_in_worker
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.engine.training_split import TrainingSplit
from sodlab.errors import SodlabError
from sodlab.inference.network import NetworkPredictor
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.folder import RunFolder
from sodlab.scoring.predictors import score_predictor
from sodlab.training.hardware import choose_device

JUDGE_VARIABLE = "SODLAB_JUDGE"
"""Is set in the process that trains a filter's judge."""

_SCORE, _PROTOCOL = "fixed_f", "ida"


class Verdict(BaseModel):
    """The content of `dropped.json`.

    Attributes:
        judge_sha256: Of the checkpoint that scored the composites.
        dropped: Each dropped composite's F, the lowest first, by the name of its object's image.
    """

    judge_sha256: str
    dropped: dict[str, float]


def filter_composites(split: TrainingSplit, folder: RunFolder, launch: str | None) -> None:
    """Store in a locked run folder what its policy drops, after training the judge if need be.

    It is decided once, so that neither other hardware nor a judge trained anew moves a resumed run.
    """

    def train_judge(settings: Settings) -> None:
        log(f"The filter needs the {settings.augment['name']} run of this seed, which goes first.")
        # In a process of its own, which Lightning can start again for each further device.
        if not train_in_worker(settings, launch or "", {JUDGE_VARIABLE: "1"}):
            raise SodlabError(
                f"The {settings.augment['name']} run, which filters the composites, has failed. "
                "Mend what it printed, and repeat the command."
            )

    if not split.filter or folder.dropped_file.exists():
        return
    if folder.checkpoint_file("last").exists():
        raise SodlabError(
            f"{folder.dropped_file} is missing, so the run cannot go on. {START_OVER}"
        )
    verdict = judged(split, train_judge)
    folder.check_still_held()
    write_document(folder.dropped_file, verdict)


def dropped_in(folder: RunFolder) -> list[str]:
    """Return the images whose composites a run with a filtered policy leaves out."""
    return list(read_document(folder.dropped_file, Verdict).dropped)


def judged(split: TrainingSplit, train_judge: Callable[[Settings], None]) -> Verdict:
    """Score a filtered policy's composites. `train_judge` must finish a run, or raise."""
    assert split.filter
    if isinstance(split.filter.judge, Path):
        return _verdict(split, _named_judge(split.filter.judge, split.settings), split.filter.drop)

    # Never fresh: the run is shared, and only a job of its own may start it over.
    changes = {"augment": split.settings.augment["composites"]["judge"], "fresh": False}
    settings = split.settings.model_copy(update=changes)
    first_weights = checkpoint_at(settings.init_from) if settings.init_from else None
    config_hash = identity_hash(settings, split.fingerprint, first_weights)
    code = user_code(stored_config(settings))
    for is_trained in (False, True):
        run = place_run(settings, config_hash, split.holdout).folder
        if run.path.exists():
            with run.locked():
                if _is_finished_and_current(run, settings, code):
                    return _verdict(split, _judges_checkpoint(run, settings), split.filter.drop)
        if not is_trained:
            train_judge(settings)
    raise SodlabError(
        f"The {settings.augment['name']} run, which filters the composites, was trained on other "
        "data or code than this job began with. Repeat the command."
    )


def _named_judge(path: Path, settings: Settings) -> Path:
    load_trained(path, settings.stale)  # which refuses a network whose code has changed
    return checkpoint_at(path)


def _is_finished_and_current(run: RunFolder, settings: Settings, code: dict[str, str]) -> bool:
    if not run.has_record() or (record := run.record()).status != "finished":
        return False
    return settings.stale == "keep" or not staleness(record, settings, code)


def _judges_checkpoint(run: RunFolder, settings: Settings) -> Path:
    try:
        own_checkpoint(run, settings.checkpoint)
    except SodlabError as error:
        raise SodlabError(
            str(error),
            f"That run filters this one's composites. Its command has augment="
            f"{settings.augment['name']} seed={settings.seed}.",
        ) from None
    return run.checkpoint_file(settings.checkpoint)


def _verdict(split: TrainingSplit, checkpoint: Path, share: float) -> Verdict:
    settings, scores = split.settings, {}
    module, trained = load_trained(checkpoint, stale="keep")
    device = choose_device(settings.trainer.accelerator)
    if composites := split.fixed_composites():
        images = score_predictor(
            NetworkPredictor(module.to(device), trained.image_size, settings.batch_size),
            Inventory(samples=composites),
            label="the composites",
            protocol=_PROTOCOL,
            device=device,
        ).images
        scores = {
            one.name: float(f or 0) for one, f in zip(composites, images[_SCORE], strict=True)
        }
    worst = sorted(scores, key=scores.__getitem__)[: round(share * len(scores))]
    log(f"Dropping {len(worst)} of {len(scores)} composites, by their F under {checkpoint}.")
    return Verdict(
        judge_sha256=file_fingerprint(checkpoint), dropped={name: scores[name] for name in worst}
    )
