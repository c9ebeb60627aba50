"""FT: frequency-tuned saliency (Achanta et al., CVPR 2009)."""

import cv2
import numpy as np

from sodlab.baselines.arrays import min_max_normalise, to_lab


def frequency_tuned(image: np.ndarray, *, squared: bool = False) -> np.ndarray:
    """Return each blurred pixel's distance to the mean colour, which the authors' code squares."""
    lab = to_lab(image)
    offsets = cv2.GaussianBlur(lab, (0, 0), sigmaX=1) - np.array(cv2.mean(lab)[:3], np.float32)
    squares = np.einsum("ijk,ijk->ij", offsets, offsets)
    return min_max_normalise(squares if squared else np.sqrt(squares))
