"""The columns of a side-by-side preview: each job of a sweep, in each epoch that is asked for."""

from collections.abc import Sequence
from typing import NamedTuple

from sodlab.config.compose import compose_settings, multiply_out
from sodlab.config.settings import Settings
from sodlab.errors import SodlabError
from sodlab.studies.short_names import is_path, short_names

MOST_COLUMNS = 12


class Column(NamedTuple):
    """One `epoch` of the run that has these `settings`, and the lines of its `title`."""

    settings: Settings
    epoch: int
    title: Sequence[str]


def columns_of(overrides: Sequence[str], epochs: Sequence[int]) -> list[Column]:
    """Return a column per job and epoch, titled with what sets it apart."""
    jobs = _jobs(overrides)
    if (count := len(jobs) * len(epochs)) > MOST_COLUMNS:
        raise SodlabError(
            f"That makes {count} columns, but a page has room for {MOST_COLUMNS}. "
            "Give fewer values or epochs."
        )
    values = [dict(override.partition("=")[::2] for override in job) for job in jobs]
    swept = [key for key in values[0] if len({job[key] for job in values}) > 1]
    columns = []
    for job, chosen in zip(jobs, values, strict=True):
        settings, title = compose_settings(job), []
        for key in swept:
            shown = _without_path(chosen[key], [other[key] for other in values])
            title.append(shown if key == "augment" else f"{_short_key(key, swept)} = {shown}")
        for epoch in epochs:
            columns.append(Column(settings, epoch, title + [f"epoch {epoch}"] * (len(epochs) > 1)))
    return columns


def _jobs(overrides: Sequence[str]) -> list[Sequence[str]]:
    """Split the command's own sweep. One that an experiment declares would add its seeds."""
    jobs = multiply_out(overrides, with_declared=False)
    return [*jobs] if any(job != jobs[0] for job in jobs) else [overrides]


def _short_key(key: str, swept: Sequence[str]) -> str:
    """Return the shortest end of a key that is no bare index, and that no other swept key has."""
    parts = key.lstrip("+").split(".")
    for start in reversed(range(len(parts))):
        end = ".".join(parts[start:])
        is_shared = any(other != key and other.endswith(f".{end}") for other in swept)
        if not (is_shared or parts[start].isdecimal()):
            break
    return end


def _without_path(value: str, among: Sequence[str]) -> str:
    value, *others = (text.strip("'\"") for text in (value, *among))
    return short_names(filter(is_path, others)).get(value, value)
