"""Choosing the paths that `sodlab predict` writes, so that none replaces an input or an output."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sodlab.console import log, warn
from sodlab.data.io.listing import casefolded, list_pictures
from sodlab.data.io.masks.decoding import read_mask
from sodlab.data.io.pairing.one_folder import in_mask_folders
from sodlab.data.io.pictures import EXTENSIONS, FORMAT_NAMES, UNREAD_EXTENSIONS
from sodlab.data.io.signatures import is_own_picture
from sodlab.errors import SodlabError, some_of
from sodlab.runs.folder import RunFolder


class OutputPlan(NamedTuple):
    """What `sodlab predict` is to write.

    Attributes:
        folder: The output folder.
        images: Each output's path, with the path of its image.
        faults: Why the other inputs get no output.
        given: Every image that was given. One without an output still belongs to its group.
    """

    folder: Path
    images: dict[Path, Path]
    faults: list[str]
    given: Sequence[Path]


def plan_outputs(inputs: Sequence[Path], out: Path) -> OutputPlan:
    """Give each image the output `out/<stem>.png`. Raise if none of them can have it."""
    # A pattern for the model may match several runs, whose panels would pass for photographs.
    if runs := [given for given in inputs if RunFolder(given).has_record()]:
        raise SodlabError(
            f"Expected one model and then images, but {some_of(runs)} is a run folder too. "
            "Name one run."
        )
    faults = []
    # By the output's real path. Names that differ only in case are one file on some systems.
    claims: dict[str, dict[str, tuple[Path, Path]]] = defaultdict(dict)
    for given in inputs:
        try:
            for image, name in _list_images(given, out).items():
                target = out / name.with_suffix(".png")
                claims[_real_path(target)].setdefault(os.path.realpath(image), (image, target))
        except SodlabError as error:
            faults.append(str(error))

    input_paths = {casefolded(image) for claim in claims.values() for image in claim}
    planned = {}
    for place, claim in claims.items():
        images, (target, *_) = zip(*claim.values(), strict=True)
        if place in input_paths:
            faults.append(
                f"The output for {images[0]} would replace the input {target}. Change --out."
            )
        elif len(images) > 1:
            faults.append(
                f"{some_of(images)} would all be saved as {target}. "
                "Rename them, or give each its own --out."
            )
        elif os.path.lexists(target) and not is_own_picture(target):
            faults.append(
                f"The output for {images[0]} would replace {target}, which sodlab did not write. "
                "Change --out, or remove that file."
            )
        else:
            planned[target] = images[0]
    if not planned:
        raise SodlabError(*faults)
    found = [image for claim in claims.values() for image, _ in claim.values()]
    return OutputPlan(out, planned, faults, found)


def _list_images(given: Path, out: Path) -> dict[Path, Path]:
    """Return the images that an argument stands for, each with its path below `out`."""
    if given.is_file():
        return {given: Path(given.name)}
    if not given.is_dir():
        raise SodlabError(f"There is no file or folder {given}.")
    files = list_pictures(given, without=out, extensions=EXTENSIONS + UNREAD_EXTENSIONS)
    if unread := [file for file in files if file.lower().endswith(UNREAD_EXTENSIONS)]:
        warn(f"{given}: only {FORMAT_NAMES} is read, which leaves out {some_of(unread)}.")
    files = [file for file in files if file.lower().endswith(EXTENSIONS)]
    if masks := _masks_among(given, files):
        log(
            f"{given}: the images' masks are left out ({len(masks)}): {some_of(sorted(masks))}. "
            "To predict them too, name their folder."
        )
    images = {given / file: Path(file) for file in files if file not in masks}
    if not images:
        raise SodlabError(f"{given} holds no {FORMAT_NAMES} file.")
    return images


def _masks_among(root: Path, files: Sequence[str]) -> set[str]:
    """Return the images' masks. A few are read, as `target` or `labels` may hold photographs."""
    by_folder = defaultdict(list)
    for file in sorted(in_mask_folders(files)):
        by_folder[Path(file).parent].append(file)
    masks: set[str] = set()
    for own in by_folder.values():
        with suppress(SodlabError, OSError):
            for file in {own[0], own[len(own) // 2], own[-1]}:
                read_mask(root / file)
            masks.update(own)
    return masks


def _real_path(path: Path) -> str:
    return casefolded(os.path.realpath(path))
