"""Rendering a saliency map as a grey map, a mask, an overlay, a cutout or a scan path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from sodlab.data.io.pixels import Picture, in_srgb
from sodlab.data.io.scales import Scale
from sodlab.errors import SodlabError
from sodlab.inference.scan_paths import draw_scan_path, scan_path
from sodlab.inference.thresholds import Threshold, binarise
from sodlab.runs.results import PostProcessing

_DEFAULT_THRESHOLD = 0.5
_TINT = (255, 0, 128)
_TINT_OPACITY = 0.6


@dataclass
class Rendering:
    """What is written for each image.

    Attributes:
        kind: The grey map, a mask of 0 and 255, the image tinted by the map, the image with
            the map as its alpha, or the image with the map's first fixations.
        threshold: What makes the map binary first. A mask always has one.
    """

    kind: Literal["map", "mask", "overlay", "cutout", "scanpath"] = "map"
    threshold: Threshold | None = None

    def __post_init__(self) -> None:
        if self.kind == "map" and self.threshold is not None:
            raise SodlabError("A map has no --threshold. Add --as mask, overlay or cutout.")
        if self.kind == "scanpath" and self.threshold is not None:
            raise SodlabError("A scan path follows the grey map. Leave out --threshold.")
        if self.kind == "mask" and self.threshold is None:
            self.threshold = _DEFAULT_THRESHOLD

    def __str__(self) -> str:
        return self.kind if self.threshold is None else f"{self.kind} at {self.threshold}"

    def signed_as(self, postprocess: PostProcessing | None) -> str:
        """Return the kind of picture for its signature, with the map's post-processing."""
        return f"{self} after {postprocess.name}" if postprocess else str(self)

    def render(
        self, saliency_map: np.ndarray, read: Callable[[], Picture], scale: Scale
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Return uint8 pixels for an (H, W) uint8 map, and the metadata to save with them.

        `read` gives the picture that the map was made of, on that `scale`.
        """
        if self.kind == "map":
            return saliency_map, {}
        picture = read()
        if self.threshold is not None:
            saliency_map = binarise(saliency_map, self.threshold, picture.as_image(scale))
            saliency_map = saliency_map * np.uint8(255)
        if self.kind == "mask":
            return saliency_map, {"dpi": picture.info.get("dpi")}

        colours, metadata = _to_rgb(picture, scale)
        alpha = picture.alpha if picture.is_see_through else None
        if self.kind == "overlay":
            colours = _tint(colours, saliency_map)
        elif self.kind == "scanpath":
            colours, alpha = draw_scan_path(colours, scan_path(saliency_map)), None
        else:
            alpha = saliency_map if alpha is None else np.minimum(alpha, saliency_map)
        if alpha is not None:
            # Black where it is transparent, so that the file does not carry what was cut away.
            colours = np.dstack([colours * (alpha > 0)[..., None], alpha])
        return colours, metadata


def _to_rgb(picture: Picture, scale: Scale) -> tuple[np.ndarray, dict[str, Any]]:
    """Return a picture's colours and metadata, whose ICC profile must suit an RGB file."""
    colours, metadata = picture.colours(scale), dict(picture.info)
    profile = metadata.pop("icc_profile", None)
    space = profile[16:20] if isinstance(profile, bytes) else None
    if space == b"RGB ":
        metadata["icc_profile"] = profile
    elif space == b"GRAY" and (converted := in_srgb(Image.fromarray(colours[..., 0]), profile)):
        colours = np.asarray(converted) if picture.values.ndim == 2 else colours
    return colours, metadata


def _tint(image: np.ndarray, saliency_map: np.ndarray) -> np.ndarray:
    overlay = Image.fromarray(image)
    opacity = Image.fromarray(saliency_map).point(lambda level: round(_TINT_OPACITY * level))
    overlay.paste(_TINT, mask=opacity)
    return np.asarray(overlay)
