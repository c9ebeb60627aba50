"""The files of one run. `docs/runs.md` describes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sodlab.atomic import SUPERSEDED, archive, given_folder, remove_partial_files
from sodlab.errors import SodlabError
from sodlab.runs.documents import read_document, write_document
from sodlab.runs.record import RunRecord, Which
from sodlab.runs.results import PostProcessing, result_files
from sodlab.waiting import is_locked, wait_for_lock

_POSTPROCESSED = "postprocess"


@dataclass(unsafe_hash=True)
class RunFolder:
    """One seed of one config."""

    path: Path
    _held_lock: os.stat_result | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, study: Path, label: str, identity_hash: str, seed: int) -> "RunFolder":
        """Return the folder of a run. The hash finds it again, even under another label."""
        variant = study / f"{label}-{identity_hash}"
        if not variant.exists():
            variant = min(study.glob(f"*-{identity_hash}"), default=variant)
        return cls(variant / f"seed{seed}")

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        """Return the run at a path that the user gave."""
        folder = cls(path)
        if not folder.has_record():
            below = min(
                [*path.glob("seed*/run.json"), *path.glob("*/seed*/run.json")], default=None
            )
            example = below.parent if below else "outputs/<study>/<label>-<hash>/seed0"
            raise SodlabError(f"{path} is not a run folder. Give one such as {example}.")
        folder.record()  # refuses a newer format
        return folder

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def history_file(self) -> Path:
        return self.path / "history.csv"

    @property
    def profile_file(self) -> Path:
        return self.path / "profile.json"

    def checkpoint_file(self, which: Which) -> Path:
        return self.path / "checkpoints" / f"{which}.ckpt"

    def result_file(self, test_set: str) -> Path:
        return self.path / "results" / f"{test_set}.json"

    def maps_folder(self, test_set: str) -> Path:
        return self.path / "maps" / test_set

    def panel_file(self, name: str) -> Path:
        return self.path / "panels" / f"{name}.jpg"

    def other_results(self, which: Which) -> "RunFolder":
        """Return where results and maps go for the checkpoint that the run is not tested with."""
        return RunFolder(self.path / which)

    def postprocessed(self, postprocess: PostProcessing | None) -> "RunFolder":
        """Return where results and maps go under a post-processing: without any, here."""
        return RunFolder(self.path / _POSTPROCESSED / postprocess.name) if postprocess else self

    def postprocessed_folders(self) -> list["RunFolder"]:
        """Return each folder that `postprocessed` has given results."""
        return list(map(RunFolder, sorted(self.path.glob(f"{_POSTPROCESSED}/*"))))

    def without_postprocessing(self) -> "RunFolder":
        """Return the folder whose `postprocessed` one this is, or else this one."""
        is_below = self.path.parent.name == _POSTPROCESSED
        return RunFolder(self.path.parent.parent) if is_below else self

    def has_record(self) -> bool:
        return os.path.lexists(self._record_file)

    def has_work(self) -> bool:
        """Say whether an attempt has left more than its record and its config."""
        idle = (self._record_file, self.config_file, self._lock_file)
        return any(file not in idle for file in self.path.glob("*"))

    def record(self) -> RunRecord:
        return read_document(self._record_file, RunRecord)

    def recorded_at(self) -> float:
        """Return when the record was last written, as a file's modification time."""
        return self._record_file.stat().st_mtime

    def write_record(self, record: RunRecord) -> None:
        self.check_still_held()
        write_document(self._record_file, record)

    def update_record(self, **changes: Any) -> None:
        self.check_still_held()
        self.write_record(self.record().model_copy(update=changes))

    def archive_result(self, test_set: str, *, with_maps: bool = False) -> Path:
        """Move a result out of the way of a new one, and return where it went."""
        files = {file.name: file for file in result_files(self.result_file(test_set))}
        maps = {"maps": self.maps_folder(test_set)} if with_maps else {}
        return archive(maps | files, self.path / "results")

    def archive(self) -> Path:
        """Move the whole run out of the way of a new one, and return where it went."""
        return archive({self.path.name: self.path}, self.path.parent) / self.path.name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other process works in the folder, and keep them out."""
        with wait_for_lock(self._lock_file, f"working in {self.path}"), given_folder(self.path):
            self._held_lock = self._lock_file.stat()
            try:
                remove_partial_files(self.path)
                yield
            finally:
                self._held_lock = None

    def check_still_held(self) -> None:
        """Stop a process whose locked folder was deleted or moved: the place may be another's."""
        if self._held_lock is None:
            return
        with suppress(FileNotFoundError):
            if os.path.samestat(self._held_lock, self._lock_file.stat()):
                return
        raise SodlabError(
            f"{self.path} or its lock was deleted or moved while this process worked in it, so "
            "nothing more is written there. Repeat the command."
        )

    def is_locked(self) -> bool:
        """Say whether a process is working in the folder."""
        return is_locked(self._lock_file)

    @property
    def _lock_file(self) -> Path:
        return self.path / ".lock"

    @property
    def _record_file(self) -> Path:
        return self.path / "run.json"


def runs_below(path: Path) -> list[RunFolder]:
    """Return the runs at or below a path, without superseded ones, with seeds in order."""
    found = filter(RunFolder.has_record, (RunFolder(place) for place, _, _ in walk_study(path)))
    return sorted(found, key=lambda run: (run.path.parent, len(run.path.name), run.path.name))


def walk_study(path: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk as `os.walk` does, to each real folder once, and into no run and no archive."""
    top, visited = path.resolve(), set()
    for name, folders, files in os.walk(path, followlinks=True):
        place = Path(name)
        real = place.resolve()
        # What a link within the study leads to is reached under its own name.
        is_alias = place != path and place.is_symlink() and real.is_relative_to(top)
        if is_alias or real in visited:
            folders.clear()
            continue
        visited.add(real)
        shown = (folder for folder in folders if folder != SUPERSEDED and folder[0] != ".")
        folders[:] = [] if RunFolder(place).has_record() else sorted(shown)
        yield place, folders, files
