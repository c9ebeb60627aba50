"""Seeded corruptions of a test set's images, which are the same for every model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from sodlab.data.frame_flow import FramePair
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.sets import Inventory, Sample
from sodlab.errors import SodlabError, first_line, suggest

SEVERITIES = range(1, 6)


class Kind(NamedTuple):
    """An albumentations `transform`, the ranges that severities 1 to 5 pin, and fixed arguments."""

    transform: str
    by_severity: Mapping[str, Sequence[float]]
    fixed: Mapping[str, Any] = {}

    def arguments(self, severity: int) -> dict[str, Any]:
        pinned = {name: (values[severity - 1],) * 2 for name, values in self.by_severity.items()}
        return {**self.fixed, **pinned}


_CONTRAST_LOST = (0.6, 0.7, 0.8, 0.9, 0.95)

KINDS = {
    "blur": Kind("GaussianBlur", {"sigma_limit": (1, 2, 3, 4, 6)}),
    "defocus": Kind("Defocus", {"radius": (3, 4, 6, 8, 10)}, {"alias_blur": (0.5, 0.5)}),
    "motion": Kind(
        "MotionBlur",
        {"blur_limit": (5, 9, 15, 25, 41)},
        # A kernel that is off centre would move the object away from its mask.
        {"allow_shifted": False, "direction_range": (0, 0)},
    ),
    "noise": Kind("GaussNoise", {"std_range": (0.08, 0.12, 0.18, 0.26, 0.38)}),
    "shot": Kind("ShotNoise", {"scale_range": (0.02, 0.04, 0.08, 0.2, 0.35)}),
    "impulse": Kind(
        "SaltAndPepper", {"amount": (0.03, 0.06, 0.09, 0.17, 0.27)}, {"salt_vs_pepper": (0.5, 0.5)}
    ),
    "jpeg": Kind("ImageCompression", {"quality_range": (25, 18, 15, 10, 7)}),
    "pixelate": Kind(
        "Downscale",
        {"scale_range": (1 / 2, 1 / 3, 1 / 4, 1 / 6, 1 / 8)},
        {"interpolation_pair": {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_NEAREST_EXACT}},
    ),
    "brightness": Kind(
        "RandomBrightnessContrast",
        {"brightness_limit": (0.1, 0.2, 0.3, 0.4, 0.5)},
        {"contrast_limit": (0, 0)},
    ),
    # The transform scales towards black, so as much of the mean is added back.
    "contrast": Kind(
        "RandomBrightnessContrast",
        {"contrast_limit": [-lost for lost in _CONTRAST_LOST], "brightness_limit": _CONTRAST_LOST},
        {"brightness_by_max": False},
    ),
}


@dataclass(frozen=True, slots=True)
class CorruptedSample:
    """A `clean` sample with a corrupted image. Its randomness follows from its fields alone."""

    clean: Sample
    kind: str
    severity: int

    @property
    def name(self) -> str:
        return self.clean.name

    def image(self) -> np.ndarray:
        return self.corrupt(self.clean.image())

    def mask(self) -> np.ndarray:
        return self.clean.mask()

    def layer(self, name: str) -> np.ndarray:
        # Flow that is computed from clean frames would show a model what the corruption hides.
        if isinstance(pair := getattr(self.clean, "layers", {}).get(name), FramePair):
            frame, neighbour = (replace(self, clean=own) for own in (pair.frame, pair.neighbour))
            return replace(pair, frame=frame, neighbour=neighbour)()
        return cast(Any, self.clean).layer(name)

    def corrupt(self, image: np.ndarray) -> np.ndarray:
        """Return a corrupted copy of the sample's (H, W, 3) uint8 RGB image."""
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it would ask PyPI for news
        import albumentations

        # Built anew for each image, since it holds its generator and threads would share that.
        kind = KINDS[self.kind]
        transform = getattr(albumentations, kind.transform)(**kind.arguments(self.severity), p=1)
        transform.set_random_seed(int(fingerprint_of([self.name, self.kind, self.severity]), 16))
        try:
            # As BGR, which is what OpenCV's JPEG encoder takes it for.
            corrupted = transform(image=np.ascontiguousarray(image[..., ::-1]))["image"]
        except cv2.error as error:
            raise SodlabError(
                f"{self.kind} at severity {self.severity} fails on {self.name}, of "
                f"{image.shape[1]}×{image.shape[0]} pixels ({first_line(error)}). Leave one out."
            ) from error
        return np.ascontiguousarray(corrupted[..., ::-1])


@dataclass(frozen=True, kw_only=True)
class CorruptedSet(Inventory):
    """The test set `clean`, called `clean_name`, under one `kind` and `severity` of corruption."""

    clean: Inventory
    clean_name: str
    kind: str
    severity: int

    @classmethod
    def of(cls, clean: Inventory, clean_name: str, kind: str, severity: int) -> "CorruptedSet":
        recipe = KINDS[kind].transform, KINDS[kind].arguments(severity), version("albumentations")
        inventory = {field.name: getattr(clean, field.name) for field in fields(Inventory)}
        inventory |= {
            "samples": [CorruptedSample(sample, kind, severity) for sample in clean.samples],
            "fingerprint": fingerprint_of([clean.fingerprint, kind, severity, recipe]),
        }
        return cls(**inventory, clean=clean, clean_name=clean_name, kind=kind, severity=severity)


def kinds_named(text: str) -> list[str]:
    """Return the kinds between the commas of `--corrupt`, each once. `all` is every one."""
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in (*KINDS, "all"):
            raise SodlabError(f"There is no corruption '{name:.80}'. {suggest(name, KINDS)}")
    return list(KINDS if "all" in names else dict.fromkeys(names))


def with_corruptions(
    test_sets: Mapping[str, Inventory], corruptions: Sequence[tuple[str, int]]
) -> dict[str, Inventory]:
    """Follow each set with its copy under each (kind, severity), named as in `ecssd@blur3`."""
    sets = {}
    for name, clean in test_sets.items():
        sets[name] = clean
        for kind, severity in corruptions:
            # A user's own set cannot have this sign in its name.
            sets[f"{name}@{kind}{severity}"] = CorruptedSet.of(clean, name, kind, severity)
    return sets
