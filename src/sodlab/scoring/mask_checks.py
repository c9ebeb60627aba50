"""Checking a folder of masks that a command names, with its options as the remedies."""

from pathlib import Path

from sodlab.console import warn
from sodlab.data.io.masks.census import MaskCensus
from sodlab.data.io.masks.diagnosis import MaskDiagnosis
from sodlab.data.io.masks.reading import MaskReading
from sodlab.errors import SodlabError


def new_census(reading: MaskReading) -> MaskCensus:
    """Return a census whose messages name options, such as `--mask-encoding`."""
    return MaskCensus(reading, lambda key: f"--{key.replace('_', '-')}=")


def check_masks(census: MaskCensus, folder: Path) -> None:
    """Raise the faults of the masks that a census has read, or warn of what is odd in them."""
    diagnosis = MaskDiagnosis(census)
    if faults := diagnosis.faults():
        raise SodlabError(*faults)
    for message in diagnosis.notes():
        warn(f"{folder}: {message}")
    if census.is_uniform():
        warn(f"No mask in {folder} has both object and background. Check the masks.")
