"""Priors that ignore the image: all background, and a centred Gaussian."""

import numpy as np


def zeros(image: np.ndarray) -> np.ndarray:
    """Return a map of zeros, which predicts background everywhere."""
    return np.zeros(image.shape[:2])


def centre(image: np.ndarray) -> np.ndarray:
    """Return a Gaussian at the centre, whose deviations are a quarter of each side."""
    down, across = ((np.arange(side) + 0.5) / side - 0.5 for side in image.shape[:2])
    return np.exp(-(down[:, None] ** 2 + across**2) / (2 * 0.25**2))
