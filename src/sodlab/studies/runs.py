"""Reading a run: what made it, and which of its results are its own."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sodlab.config.identity import deciding_settings, identity_of, norm_shards, results_version_of
from sodlab.config.settings import Settings
from sodlab.config.targets import targets_in
from sodlab.config.text import read_settings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import is_hidden
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Holdout, RunRecord, Which
from sodlab.runs.results import Result, read_result
from sodlab.studies.labels import printable

_DIGEST_LENGTH = 6


class RunResult(NamedTuple):
    """A `result` of a run, from its JSON `file`. `other_checkpoint` is set for the untested one."""

    set_name: str
    file: Path
    result: Result
    other_checkpoint: Which | None

    @property
    def is_plain(self) -> bool:
        """Whether it is of the checkpoint that the run is tested with, and not post-processed."""
        return not (self.other_checkpoint or self.result.postprocess)


class StoredRun(NamedTuple):
    """A run, finished or not.

    Attributes:
        folder: Where it is.
        record: Its `run.json`.
        seed: Its seed.
        identity: Its hash, if that is still known.
        config: Its `config.yaml`.
        settings: All that decided its weights, as `RunSettings`.
        results: Those of a finished run, of either checkpoint, plain or post-processed.
        foreign: The results in its folder that other weights gave.
    """

    folder: RunFolder
    record: RunRecord
    seed: int
    identity: str | None
    config: Settings
    settings: dict[str, Any]
    results: list[RunResult]
    foreign: list[RunResult]

    @property
    def why_unscored(self) -> str:
        """Why it has no result of the checkpoint that it is tested with; empty if it has one."""
        if self.record.status != "finished":
            return self.record.status
        return "" if any(not stored.other_checkpoint for stored in self.results) else "not scored"


def read_run(folder: RunFolder) -> StoredRun:
    """Read a run's record, config and results."""
    record, settings = folder.record(), read_settings(folder.config_file)
    deciding: dict[str, Any] = deciding_settings(settings) | {
        "data_fingerprint": record.data_fingerprint,
        "holdout": _describe_holdout(record.holdout or Holdout()),
        "working_size": record.working_size,
        "results_version": results_version_of(record, settings),
    }
    if deciding.get("val_set"):  # which may have been edited in place
        digest = str(record.val_fingerprint)[:_DIGEST_LENGTH]
        deciding["val_set"] = deciding["val_set"] | {"data": digest}
    deciding["trainer"]["devices"] = norm_shards(settings, record.devices)

    results, foreign = [], []
    other: Which = "last" if settings.checkpoint == "best" else "best"
    for which in (settings.checkpoint, other) if record.status == "finished" else ():
        found = list(_results(folder, which if which == other else None))
        models = {stored.result.model for stored in found} - {None}
        # Where the record names no weights, results can still contradict each other.
        own = record.weights.get(which) or (models.pop() if len(models) == 1 else None)
        results += [stored for stored in found if stored.result.model in (None, own)]
        foreign += [stored for stored in found if stored.result.model not in (None, own)]
    identity = identity_of(folder, settings)
    return StoredRun(folder, record, settings.seed, identity, settings, deciding, results, foreign)


def with_code(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Add to each run's settings a digest of the code behind each of the user's classes.

    A format-1 run has only the digest of a whole package. A later run with that very digest shows
    what its classes' would have been.
    """
    known = {
        (target, run.record.trusted_code.get(target.partition(".")[0])): digest
        for run in runs
        for target, digest in (run.record.user_code or {}).items()
    }

    def code_of(run: StoredRun) -> Mapping[str, str]:
        if run.record.user_code is not None:
            return run.record.user_code
        return {
            target: known.get((target, digest), digest)
            for package, digest in run.record.trusted_code.items()
            for target in sorted(targets_in(run.settings))
            if target.partition(".")[0] == package
        }

    def shown(code: Mapping[str, str]) -> dict[str, str]:
        names = [target.rpartition(".")[2] for target in code]
        return {
            name if names.count(name) == 1 else target: digest[:_DIGEST_LENGTH]
            for name, (target, digest) in zip(names, code.items(), strict=True)
        }

    return [run._replace(settings=run.settings | {"code": shown(code_of(run))}) for run in runs]


def _results(folder: RunFolder, other: Which | None) -> Iterator[RunResult]:
    owner = folder.other_results(other) if other else folder
    for place in (owner, *owner.postprocessed_folders()):
        for file in sorted(place.result_file("any").parent.glob("*.json")):
            if is_hidden(file.name):
                continue
            result = read_result(file)
            # A copy under another name would count as a further seed.
            if owner.postprocessed(result.postprocess) == place:
                yield RunResult(printable(file.stem), file, result, other)


def _describe_holdout(holdout: Holdout) -> str:
    """Summarise the images that a run's split dropped or regrouped, as in `3_dropped_5f0c1e`."""
    # Copies that only validation leaves out change nothing that is trained.
    images = {"dropped": sorted(holdout.dropped), "regrouped": sorted(holdout.regrouped)}
    if holdout.val_dropped:
        images["val_dropped"] = sorted(holdout.val_dropped)
    counts = [f"{len(names)}_{kind}" for kind, names in images.items() if names]
    return "_".join([*counts, fingerprint_of(images)[:_DIGEST_LENGTH]]) if counts else "plain"
