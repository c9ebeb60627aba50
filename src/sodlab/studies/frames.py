"""A study's results as a pandas frame."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

import pandas as pd

from sodlab.console import warn
from sodlab.errors import SodlabError, suggest
from sodlab.metrics.names import KNOWN_SCORES
from sodlab.runs.image_table import CENTRE, read_image_table
from sodlab.runs.record import Which
from sodlab.studies.listing import list_study
from sodlab.studies.postprocessing import PostProcessingLabels
from sodlab.studies.table import EVERY_POSTPROCESSING, Table, results_table
from sodlab.studies.where import Where

_TRAITS = ("tp", "fp", "fn", "tn", "area", *CENTRE, "objects", "fixations")
_OF_WHOLE_SETS = (*KNOWN_SCORES, "n", "parameters", "training_seconds", "trained_on")


def results_frame(
    path: str | os.PathLike[str],
    where: str | Iterable[str],
    per_image: bool,
    checkpoint: Which | None,
    postprocess: str | None,
) -> pd.DataFrame:
    """Return what `sodlab.results` describes."""
    if checkpoint not in (None, *get_args(Which)):
        raise SodlabError(f"checkpoint is '{checkpoint}', but should be best, last or None.")
    if isinstance(where, Mapping):
        raise SodlabError("where takes text such as 'augment=hflip', or a list of such texts.")
    if not isinstance(postprocess, str | None):
        raise SodlabError("postprocess takes a label such as 'flip+crf', or 'all'.")
    choice = Where([where] if isinstance(where, str) else where)
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's fails on `~name`)
    listing = list_study(folder, with_debug_runs=False)
    labels = PostProcessingLabels.of(listing)
    if postprocess and postprocess not in (*labels.every, EVERY_POSTPROCESSING):
        advice = suggest(postprocess, labels.every) or "`sodlab evaluate` makes such results."
        raise SodlabError(f"No result below {folder} is post-processed by {postprocess}. {advice}")
    table = results_table(choice.choose(listing), checkpoint, postprocess or "", labels)
    if not table.rows:
        of = f" of its {checkpoint} checkpoint" * bool(checkpoint)
        others = ["postprocess='all' includes post-processed ones."] * bool(labels.every)
        raise SodlabError(
            f"No run below {folder} has a test result{of} yet.", *table.warnings, *others
        )
    for warning in table.warnings:
        warn(warning)
    frame = pd.DataFrame(table.rows, columns=table.header)
    frame = frame.astype({"training_seconds": float})  # even where no run has recorded it
    frame["parameters"] = pd.to_numeric(frame["parameters"])
    return _by_image(frame, table) if per_image else frame


def _by_image(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    parts = []
    for own in table.results:
        names, columns = read_image_table(own.file, own.result, {*own.result.scores, *_TRAITS})
        parts.append(pd.DataFrame({"image": names, **columns}))
    runs = frame.drop(columns=list(_OF_WHOLE_SETS), errors="ignore")
    repeated = runs.loc[runs.index.repeat(frame["n"])].reset_index(drop=True)
    return pd.concat([repeated, pd.concat(parts, ignore_index=True)], axis="columns")
