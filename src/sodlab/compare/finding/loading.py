"""Reading stored results into a study, and refusing those that cannot be compared."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from sodlab.compare.finding.set_names import group_by_set
from sodlab.compare.names import set_key
from sodlab.compare.study import COUNTS, CURVE_SCORES, ImageSet, LoadedResult, StoredResult, Study
from sodlab.console import Progress
from sodlab.data.groups import numbered
from sodlab.data.io.listing import casefolded
from sodlab.errors import SodlabError, first_line, some_of
from sodlab.metrics.names import MASKS, ScoreFamily
from sodlab.runs.documents import damaged
from sodlab.runs.image_table import CENTRE, CLIP, TOLERANCE, edited_table, read_image_table
from sodlab.runs.results import result_files
from sodlab.runs.tables import read_table

_OBJECTS = "objects"
_CURVES = ("precision", "recall", "f")
_WITHOUT_OBJECTS = "soc"


def read_study(
    candidates: Sequence[StoredResult], scores: Collection[str], only_sets: Sequence[str] = ()
) -> Study:
    """Load the results with the per-image values of these scores, on all sets or on some."""
    groups = group_by_set(candidates, only_sets)
    chosen = [stored for group in groups.values() for stored in group]
    _check_protocols(chosen)
    family = chosen[0].result.family
    for name, group in groups.items():
        _check_images(name, group)

    sets: dict[str, ImageSet] = {}
    results: dict[str, dict[str, list[LoadedResult]]] = {stored.label: {} for stored in candidates}
    with Progress("Reading results", len(chosen)) as progress:
        for name, group in groups.items():
            hide_f = set_key(name) == _WITHOUT_OBJECTS or any(
                stored.result.hide_f for stored in group
            )
            for stored in group:
                names, images = _read_images(stored, scores)
                masks = _masks(images, family)
                own = ImageSet(names, masks, hide_f, stored.result.mask_fingerprint)
                order = _order(own, sets.setdefault(name, own), stored, group[0])
                images = {column: values[order] for column, values in images.items()}
                images |= {count: images[count].astype(np.uint32) for count in _counts(family)}
                if (objects := images.pop(_OBJECTS, None)) is not None:
                    sets[name] = sets[name]._replace(objects=objects)
                if (clips := images.pop(CLIP, None)) is not None:
                    sets[name] = _with_clips(sets[name], clips, stored, group[0])
                loaded = LoadedResult(stored, images, _read_curves(stored))
                results[stored.label].setdefault(name, []).append(loaded)
                progress.advance()
    return Study(chosen[0].result.protocol, sets, {k: v for k, v in results.items() if v}, family)


def read_numbers(path: Path, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Return those of the wanted columns that a table has, with NaN for an empty cell."""
    table = read_table(path, wanted)
    try:
        return {name: np.array([cell or "nan" for cell in table[name]], float) for name in table}
    except ValueError as error:
        raise damaged(path, first_line(error)) from error


def _check_protocols(results: Sequence[StoredResult]) -> None:
    first = results[0]
    for stored in results:
        if stored.result.rules != first.result.rules:
            ours, theirs = first.result.protocol, stored.result.protocol
            raise SodlabError(
                f"Scores of different protocols cannot be compared: {first.file} follows {ours}, "
                f"and {stored.file} {'other rules of that name' if ours == theirs else theirs}. "
                f"Score again with `sodlab evaluate RUN protocol={ours}` or "
                f"`sodlab score --protocol {ours}`."
            )


def _check_images(name: str, group: Sequence[StoredResult]) -> None:
    first = group[0]
    for stored in group:
        if stored.result.n != first.result.n:
            cause = f"they have {first.result.n} and {stored.result.n} images"
        elif stored.result.mask_fingerprint != first.result.mask_fingerprint:
            cause = f"their {stored.result.family.target} differ"
        elif not stored.result.maps and stored.result.fingerprint != first.result.fingerprint:
            cause = (
                f"their {stored.result.family.target} agree, but their photographs or names differ"
            )
        elif stored.result.clips != first.result.clips:
            raise _different_clips(first, stored)
        else:
            continue
        raise _different_images(name, first, stored, cause)


def _with_clips(
    image_set: ImageSet, clips: np.ndarray, stored: StoredResult, first: StoredResult
) -> ImageSet:
    """Add a result's clips to its set, or refuse them if an earlier result has other ones."""
    numbers = np.array(numbered(clips.tolist()))
    if image_set.clips is not None and (numbers != image_set.clips).any():
        raise _different_clips(first, stored)
    return image_set._replace(clips=numbers)


def _different_clips(first: StoredResult, other: StoredResult) -> SodlabError:
    return SodlabError(
        f"{first.file} and {other.file} do not average the frames of {first.set_name} by the same "
        "clips. Score saved maps with `sodlab score --clips`, and with a folder per clip."
    )


def _different_images(
    name: str, first: StoredResult, other: StoredResult, cause: str
) -> SodlabError:
    return SodlabError(
        f"{first.file} and {other.file} were scored on different test images of {name}: {cause}. "
        "Score both on one copy of the set, or choose other sets with --sets."
    )


def _read_images(
    stored: StoredResult, scores: Collection[str]
) -> tuple[list[str], dict[str, np.ndarray]]:
    counts = _counts(stored.result.family)
    needed = {*counts, *CENTRE, *(stored.result.scores.keys() & scores).difference(CURVE_SCORES)}
    names, columns = read_image_table(stored.file, stored.result, {*needed, _OBJECTS, *scores})
    if not (
        needed <= columns.keys()
        and all(((columns[count] >= 0) & (columns[count] < 2**32)).all() for count in counts)
    ):
        raise edited_table(stored.file)
    return names, columns


def _read_curves(stored: StoredResult) -> dict[str, np.ndarray]:
    _, path, _ = result_files(stored.file)
    count = stored.result.rules.get("thresholds", 0)
    curves = {name: curve[:count] for name, curve in read_numbers(path, _CURVES).items()}
    if any(np.isfinite(curve).sum() < count for curve in curves.values()):
        raise SodlabError(f"{path} lacks some thresholds. Restore it, or score again.")
    return curves


def _counts(family: ScoreFamily) -> tuple[str, ...]:
    """Return the columns that count pixels. Those of another target give all, and its own."""
    return COUNTS if family == MASKS else ("pixels", family.target)


def _masks(images: dict[str, np.ndarray], family: ScoreFamily) -> np.ndarray:
    """Return `ImageSet.masks` from a per-image table, and remove its centre columns."""
    if family == MASKS:
        pixels, foreground = sum(images[count] for count in COUNTS), images["tp"] + images["fn"]
    else:
        pixels, foreground = (images[count] for count in _counts(family))
    return np.column_stack([pixels, foreground, *(images.pop(axis) for axis in CENTRE)])


def _order(
    own: ImageSet, reference: ImageSet, stored: StoredResult, first: StoredResult
) -> np.ndarray:
    """Return, for each image of the reference, its row in `own`."""
    order = np.arange(len(own.names))
    if own.names != reference.names:
        keys = [np.array([casefolded(name) for name in side.names]) for side in (own, reference)]
        ranks = [np.argsort(names) for names in keys]
        if (keys[0][ranks[0]] != keys[1][ranks[1]]).any():
            # A run names a sample after its photograph, and `sodlab score` after its mask.
            # The masks are known to be the same, so their size, area and centre pair them.
            ranks = [
                np.lexsort([names, *side.masks.round(9).T])
                for names, side in zip(keys, (own, reference), strict=True)
            ]
        order[ranks[1]] = ranks[0]
    agree = np.isclose(own.masks[order], reference.masks, 0, TOLERANCE, equal_nan=True).all(axis=1)
    if not agree.all():
        names = [reference.names[index] for index in np.flatnonzero(~agree)]
        cause = f"the {stored.result.family.target} of {some_of(names)} differ"
        raise _different_images(first.set_name, first, stored, cause)
    return order
