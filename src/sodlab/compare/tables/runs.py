"""The way from a comparison back to its runs: their folders, checkpoints and rows of scores."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.tables.details import variant_name
from sodlab.compare.tables.records import Record
from sodlab.compare.tables.sheets import ABSENT, Block, Name, Sheet
from sodlab.studies.labels import printable
from sodlab.studies.listing import Listing
from sodlab.studies.short_names import is_path, short_names
from sodlab.studies.table import results_table


@dataclass(frozen=True)
class Places:
    """Shortens paths for a report in `out`: from the compared `paths` on, without a user's name."""

    paths: Sequence[Path]
    out: Path

    @cached_property
    def names(self) -> dict[Path, str]:
        """The short name of each given path."""
        names = short_names(str(path.resolve()) for path in self.paths)
        return {path: names[str(path.resolve())] for path in self.paths}

    def relative(self, path: Path) -> str:
        """Return a path from the given one. Of several, it starts with that one's name."""
        root = max(
            (own for own in self.paths if path.is_relative_to(own)), key=lambda p: len(p.parts)
        )
        below = path.relative_to(root)
        # Where a run itself was given, its own name is all that there is.
        is_plain = len(self.paths) == 1 and not (root / "run.json").exists()
        return printable((below if is_plain else self.names[root] / below).as_posix())

    def link(self, path: Path) -> str:
        """Return the way from the report to a path, unless it would name any further folder."""
        parts = Path(os.path.relpath(path.resolve(), self.out.resolve())).parts
        public = Path(self.relative(path), *self.names.values()).parts
        return quote(os.fsencode("/".join(parts))) if set(parts) <= {"..", *public} else ""


def runs_sheet(analysis: Analysis, listing: Listing, places: Places) -> Sheet:
    """Return a row per run and checkpoint that the tables draw on."""
    tested = {entry.path: entry.run.config.checkpoint for entry in listing.entries if entry.run}
    rows = []
    for label in analysis.labels:
        runs = {s.folder: s for s in analysis.study.stored(label) if s.seed is not None}
        for folder, stored in sorted(runs.items(), key=lambda pair: pair[1].seed or 0):
            assert folder is not None
            file = folder.checkpoint_file(stored.other_checkpoint or tested[folder.path])
            checkpoint = Name(file.relative_to(folder.path).as_posix(), link=places.link(file))
            primary = analysis.pooled.get(label)
            scores = dict(zip(primary.seeds, primary.scores, strict=True)) if primary else {}
            rows.append(
                [
                    variant_name(analysis, label),
                    Name(places.relative(folder.path), link=places.link(folder.path)),
                    checkpoint if file.exists() else "gone",
                    str(stored.seed),
                    f"{scores[stored.seed]:.4f}" if stored.seed in scores else ABSENT,
                ]
            )
    caption = (
        "Each run's folder, from the path that was compared, and in it the checkpoint that was "
        "tested. The score is that of the pooled sets."
    )
    header = ["variant", "folder", "checkpoint", "seed", analysis.primary]
    return Sheet("runs", "Runs", caption, header, [Block(rows)], 3, sets=analysis.study.sets)


def run_records(listing: Listing, places: Places) -> list[Record]:
    """Return the rows of `sodlab.results`, with paths that can be shared."""
    header, rows, *_ = results_table(listing)
    records: list[Record] = [dict(zip(header, row, strict=True)) for row in rows]
    for record in records:
        record["path"] = places.relative(Path(str(record["path"])))
    # A swept setting that sets no variants apart, such as `data_root`, is there as it was typed.
    for key in header[header.index("set") + 1 :]:
        names = short_names(str(record[key]) for record in records if is_path(record[key]))
        if any(Path(path).is_absolute() or path.startswith(("~", "..")) for path in names):
            for record in records:
                record[key] = names.get(str(record[key]), record[key])
    return records
