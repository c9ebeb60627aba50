"""Checking which data sets are in place, by the names of their files alone."""

from collections.abc import Mapping, Sequence

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings, path_override
from sodlab.config.files import options_of, read_choice
from sodlab.config.settings import Settings
from sodlab.data import FolderSet
from sodlab.data.fetch import members_of
from sodlab.data.findings import Findings
from sodlab.data.io.listing import is_vacant
from sodlab.data.sets import SaliencySet
from sodlab.doctor.outcome import Outcome
from sodlab.errors import SodlabError, describe


def check_presets(settings: Settings) -> Outcome:
    """Count the pairs of each preset below `data_root`. Nobody needs all, so none is required."""
    root = path_override("data_root", settings.data_root)
    present, absent, faults = [], [], []
    for group in ("dataset", "test_sets"):
        for name in sorted(options_of(group)):
            if "${data_root}" not in str(read_choice(f"{group}/{name}")):
                continue
            choice = f"dataset={name}" if group == "dataset" else f"test_sets=[{name}]"
            sets = data_sets(compose_settings([root, choice]), training=group == "dataset")
            for key, dataset in _folder_sets(sets).items():
                try:
                    if _is_absent(dataset):
                        absent.append(name)
                    else:
                        present.append(f"{name} ({_count_pairs(key, dataset)})")
                except SodlabError as error:
                    faults.append(f"{choice}: {describe(error)}")
    if faults:
        raise SodlabError(*faults)
    if not present:
        return Outcome(
            "warning",
            f"{settings.data_root} holds no preset. Set data_root, or run `sodlab data fetch`.",
        )
    return Outcome(
        "ok", f"Pairs: {', '.join(present)}." + f" Absent: {', '.join(absent)}." * bool(absent)
    )


def chosen_sets(settings: Settings, overrides: Sequence[str]) -> dict[str, FolderSet]:
    """Return the sets of files that the overrides choose, and not those that are mere defaults."""
    if any(override.lstrip("+").startswith(("dataset=", "experiment=")) for override in overrides):
        return _folder_sets(data_sets(settings))
    default = data_sets(compose_settings([path_override("data_root", settings.data_root)]))
    return _folder_sets(
        {k: part for k, part in data_sets(settings).items() if part != default.get(k)}
    )


def check_set(key: str, dataset: FolderSet) -> Outcome:
    """Require a set, and count its pairs."""
    return Outcome("ok", f"Pairs: {_count_pairs(key, dataset)}.")


def _folder_sets(sets: Mapping[str, SaliencySet]) -> dict[str, FolderSet]:
    return {key: member for key, member in members_of(sets) if isinstance(member, FolderSet)}


def _is_absent(dataset: FolderSet) -> bool:
    located = dataset.located()
    return is_vacant(located.images) and is_vacant(located.masks)


def _count_pairs(key: str, dataset: FolderSet) -> str:
    """Return the count in words, or raise the faults that would stop a run."""
    findings = Findings(key)
    count = len(dataset.located().find_pairs(findings))
    if findings.faults:
        raise SodlabError(" ".join(findings.faults))
    official = dataset.official_count
    return f"{count:,}" if official in (None, count) else f"{count:,} of {official:,}"
