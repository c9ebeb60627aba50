"""Downloading the sets that are missing, or saying how to get them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from sodlab.atomic import given_folder
from sodlab.console import log, show
from sodlab.data import FolderSet, ImageFolder, JoinedSet
from sodlab.data.findings import Findings
from sodlab.data.io.archives import fetch_archive
from sodlab.data.io.listing import is_vacant
from sodlab.data.sets import SaliencySet
from sodlab.errors import SodlabError, describe


def fetch_sets(sets: Mapping[str, SaliencySet], data_root: Path) -> None:
    """Fetch the sets, given by their config keys. One that fails does not hold up the others."""
    failures = []
    for key, dataset in members_of(sets):
        try:
            if isinstance(dataset, FolderSet):
                with given_folder(data_root):
                    show(f"{key}: {_fetch(key, dataset.located())}")
            elif isinstance(dataset, ImageFolder):
                show(f"{key}: already there; images: {len(dataset.find_images(Findings(key)))}.")
            else:
                show(f"{key}: nothing to fetch.")
        except (SodlabError, OSError) as error:
            failures.append(f"{key}: {describe(error)}")
    if failures:
        raise SodlabError("Not every set is in place.", *failures)


def members_of(sets: Mapping[str, SaliencySet]) -> Iterator[tuple[str, SaliencySet]]:
    """Yield each set with its config key, and for a joined set its members."""
    for key, dataset in sets.items():
        if isinstance(dataset, JoinedSet):
            yield from members_of(dataset.members(key))
        else:
            yield key, dataset


def _fetch(key: str, dataset: FolderSet) -> str:
    """Bring a set's missing folders into place, and say what is there now."""
    folders = dataset.images, dataset.masks
    was_there = not any(map(is_vacant, folders))
    for folder, url in dataset.downloads().items():
        log(f"{key}: fetching {url.partition('#')[0]} into {folder}")
        try:
            fetch_archive(url, folder)
        except SodlabError as error:
            raise SodlabError(f"{error} {dataset.directions()}") from error
    if any(map(is_vacant, folders)):
        unfit = "Its archives do not supply these folders."
        lead = unfit if dataset.archives else "It is fetched by hand."
        raise SodlabError(f"{lead} {dataset.directions()}")

    count = len(dataset.find_pairs(Findings(key)))
    official = "" if dataset.official_count in (None, count) else f" of {dataset.official_count}"
    return f"{'already there' if was_there else 'fetched'}; pairs: {count}{official}."
