"""Reading a result's table of images, which must still add up to the result's scores."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from sodlab.data.groups import frame_weights
from sodlab.errors import SodlabError
from sodlab.runs.results import Result, result_files
from sodlab.runs.tables import read_images

CENTRE = ("centre_y", "centre_x")
"""The columns of the object's centre, which are empty where there is no object."""
CLIP = "clip"
"""The column that numbers each frame's clip, in a result that is averaged by clip."""

# Far below the four decimals of a table, and far above the rounding error of a sum.
TOLERANCE = 1e-7


def read_image_table(
    file: Path, result: Result, wanted: Collection[str]
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the images' names, and by column those of `CLIP` and the wanted that the table has.

    Args:
        file: The result's JSON file.
        result: What that holds.
        wanted: Columns of numbers.
    """
    *_, path = result_files(file)
    names, columns = read_images(path, {CLIP, *wanted}, CENTRE)
    clips = columns.get(CLIP, ())
    weights = frame_weights(clips) if len(clips) else 1
    if not (
        len(names) == result.n > 0
        and len(set(clips)) == (result.clips or 0)
        and all(
            abs((columns[score] * weights).mean() - result.scores[score]) < TOLERANCE
            for score in columns.keys() & result.scores.keys()
        )
    ):
        raise edited_table(file)
    return names, columns


def edited_table(file: Path) -> SodlabError:
    """Return the error for a table of images that does not fit its result's JSON `file`."""
    *_, path = result_files(file)
    return SodlabError(
        f"{path} no longer adds up to the scores in {file.name}. Restore it, or remove "
        f"{file.name} and score again."
    )
