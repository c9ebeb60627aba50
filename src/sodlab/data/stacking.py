"""An image and its mask as one (H, W, 4) uint8 array, which is resized in one pass."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from sodlab.data.resizing import Size, size_of


def stack(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return an (H, W, 3) uint8 image with its (H, W) uint8 mask as the fourth channel."""
    pair = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
    pair[..., 3] = mask
    return pair


def unstack(pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo `stack`."""
    return cv2.cvtColor(pair, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pair, 3)


def resize_stacked(pair: np.ndarray, size: Size) -> np.ndarray:
    """Resize for training: as `resize_input` does within two levels, in a quarter of its time."""
    if size_of(pair) == size:
        return pair
    # With NumPy's stride for the new axis, torch would not see that the channels come last.
    batch = torch.from_numpy(pair)[None].permute(0, 3, 1, 2)
    return F.interpolate(batch, size, mode="bilinear", antialias=True).numpy()[0].transpose(1, 2, 0)


def as_planes(pair: np.ndarray) -> np.ndarray:
    """Return (4, H, W), contiguous. Collating would rearrange the channels more slowly."""
    planes = np.empty((4, *size_of(pair)), np.uint8)
    cv2.split(pair, list(planes))
    return planes
