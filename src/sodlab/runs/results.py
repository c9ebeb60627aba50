"""The stored result of one method on one test set. `docs/runs.md` gives the format."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from sodlab.atomic import confined, encoded, remove, write_atomically
from sodlab.metrics.names import ScoreFamily, family_of
from sodlab.runs.documents import document_text, read_document
from sodlab.runs.tables import Cell, read_table, table_text

NO_POSTPROCESSING = "none"
"""What tables call the post-processing of a plain result."""

# Two maps whose MAE is this close count as one: a quarter of an 8-bit level.
_SAME_MAP = 1e-3


class SavedMaps(BaseModel, frozen=True):
    """What `sodlab score` was given: a `method`'s maps of a `set`, in an absolute `folder`."""

    method: str
    set: str
    folder: str


class Corruption(BaseModel, frozen=True):
    """A `kind` of damage, at a `severity` of 1 to 5, to the images of the test set `clean_set`."""

    kind: str
    severity: int
    clean_set: str


class PostProcessing(BaseModel, frozen=True):
    """The steps that stood between a model and its maps.

    Attributes:
        label: Their names, with the arguments that are not at their default: `flip+crf`.
        digest: Of their classes and arguments, and of the user's code and files behind those.
        steps: Each one's `_target_` and arguments, in their order.
    """

    label: str
    digest: str
    steps: dict[str, dict[str, Any]]

    @property
    def name(self) -> str:
        """What its folder and its pictures call it, as in `flip+crf-5f0c1e9b77`."""
        return re.sub(r"[^\w+-]", "_", f"{'+'.join(self.steps):.50}-{self.digest:.10}")


class Result(BaseModel, frozen=True):
    """A set's scores, and what is needed to read them rightly.

    Attributes:
        n: How many images were scored.
        protocol: The protocol's name.
        scores: Each score by its name.
        rules: The protocol's rules.
        expected_n: How many images the whole set has, where that is known.
        empty_masks: How many masks have no foreground. Of other targets, how many are empty,
            and so are not among the `n`.
        resized_maps: How many maps were resized to their mask.
        fingerprint: A digest of the set's content, with the photographs if they were read.
        mask_fingerprint: A digest of the masks or the like alone, whatever their names and order.
        hide_f: Whether tables leave out the F family.
        maps: The saved maps that were scored. `None` where they were predicted from photographs.
        model: The digest of the weights that were scored, or a baseline's name. Saved maps have
            none, nor has a result from before sodlab recorded it.
        trained_on: How many of the images the model was trained or validated on. `None` where
            that is not known.
        corruption: What was done to the images before they were predicted from.
        postprocess: What was done around the model to give the maps.
        clips: For frames of video, the number of clips. Scores and curves are then means over the
            clips' own means.
    """

    n: int
    protocol: str
    scores: dict[str, float]
    rules: dict[str, Any]
    expected_n: int | None
    empty_masks: int
    resized_maps: int
    fingerprint: str
    mask_fingerprint: str
    hide_f: bool
    maps: SavedMaps | None = None
    model: str | None = None
    trained_on: int | None = None
    corruption: Corruption | None = None
    postprocess: PostProcessing | None = None
    clips: int | None = Field(default=None, exclude_if=lambda count: count is None)

    @property
    def family(self) -> ScoreFamily:
        """The kind of its scores."""
        return family_of(self.scores)

    @property
    def oracle(self) -> dict[str, Any] | None:
        """The `level` and `recall` of a threshold that was chosen on the masks, if one was."""
        return self.postprocess.steps.get("oracle_cut") if self.postprocess else None


class IndexEntry(BaseModel, frozen=True):
    """One result of a tree. `file` is a POSIX path from the index's folder."""

    method: str
    set: str
    file: str


class Index(BaseModel, frozen=True):
    """The results of a tree."""

    results: list[IndexEntry]


class DetailedResult(NamedTuple):
    """A result with the columns of its `curves`, by threshold, and of its `images`."""

    result: Result
    curves: Mapping[str, Sequence[float]]
    images: Mapping[str, Sequence[Cell]]


def result_files(path: Path) -> tuple[Path, Path, Path]:
    """Return a result's JSON file, and those of its curves and of its images."""
    return path, path.with_suffix(".curves.csv"), path.with_suffix(".images.csv")


def write_result(path: Path, detailed: DetailedResult) -> None:
    """Save a result at `path`, a JSON file, and its two tables beside it."""
    for file in result_files(path):
        confined(file)
    # The JSON file goes first and comes last, so it never stands beside another's tables.
    remove(path)
    for file, content in reversed(_contents(path, detailed).items()):
        write_atomically(file, content)


def differing_files(path: Path, detailed: DetailedResult) -> list[Path]:
    """Return the files that `write_result` would replace with other content."""
    return [
        file
        for file, content in _contents(path, detailed).items()
        if file.exists() and (file.stat().st_size != len(content) or file.read_bytes() != content)
    ]


def extend_result(path: Path, detailed: DetailedResult) -> DetailedResult | None:
    """Return the result at `path` with the scores that only `detailed` has, if it is of its maps.

    No stored number changes, although another device may have rounded those maps otherwise.
    """
    stored, new = read_result(path), detailed.result
    _, curves_file, images_file = result_files(path)
    if not (
        stored.scores.keys() < new.scores.keys()
        and (stored.fingerprint, stored.rules) == (new.fingerprint, new.rules)
        and curves_file.exists()
        and images_file.exists()
    ):
        return None
    curves = read_table(curves_file, detailed.curves)
    images = read_table(images_file, detailed.images)
    errors = zip(images.get("mae", ()), detailed.images["mae"], strict=False)
    try:
        is_alike = all(abs(float(old) - float(now or 0)) < _SAME_MAP for old, now in errors)
        points = {name: [float(cell) for cell in cells if cell] for name, cells in curves.items()}
    except ValueError:
        return None
    if not (is_alike and "mae" in images and images.get("name") == list(detailed.images["name"])):
        return None
    result = new.model_copy(update={"scores": new.scores | stored.scores})
    return DetailedResult(result, {**detailed.curves, **points}, {**detailed.images, **images})


def read_result(path: Path) -> Result:
    """Load a result without its tables."""
    return read_document(path, Result)


def _contents(path: Path, detailed: DetailedResult) -> dict[Path, bytes]:
    points = enumerate(zip_longest(*detailed.curves.values()))
    texts = (
        document_text(detailed.result),
        table_text(["threshold", *detailed.curves], ((t, *row) for t, row in points)),
        table_text(list(detailed.images), zip(*detailed.images.values(), strict=True)),
    )
    return dict(zip(result_files(path), map(encoded, texts), strict=True))
