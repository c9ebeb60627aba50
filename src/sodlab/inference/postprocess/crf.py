"""The dense CRF of Krähenbühl and Koltun (2011), as DSS uses it (Hou et al., 2017)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from sodlab.data.resizing import size_of
from sodlab.errors import check_within
from sodlab.inference.postprocess.base import PostProcessor, Predict
from sodlab.inference.postprocess.lattice import PermutohedralLattice
from sodlab.inference.size_limit import limit_size, resize_saliency

_EPSILON = 1e-8
_TAU = 1.05

_Filter = Callable[[np.ndarray], np.ndarray]


class DenseCRF(PostProcessor):
    """Draws pixels that are near and of a like colour to one label, so that edges snap to objects.

    It is mean-field inference with two Gaussian kernels, each normalised symmetrically. The
    defaults are those of DSS's code. An image of over a million pixels is refined at that size.

    Args:
        iterations: The mean-field steps.
        smoothness_weight: The weight of the kernel on position alone.
        smoothness_sigma: Its standard deviation, in pixels.
        appearance_weight: The weight of the kernel on position and colour.
        appearance_sigma: Its standard deviation in position, in pixels.
        colour_sigma: Its standard deviation in colour, in levels of 255.

    Example:
        >>> image = np.zeros((8, 8, 3), np.uint8)
        >>> image[:, 4:] = 255
        >>> blurred = np.tile(np.linspace(0.1, 0.9, 8), (8, 1))
        >>> DenseCRF().refine(image, blurred)[4, 3:5].round(1)
        array([0., 1.], dtype=float32)
    """

    def __init__(
        self,
        iterations: int = 1,
        smoothness_weight: float = 3.0,
        smoothness_sigma: float = 3.0,
        appearance_weight: float = 5.0,
        appearance_sigma: float = 60.0,
        colour_sigma: float = 5.0,
    ) -> None:
        check_within("iterations", iterations, 1, 100)
        check_within("smoothness_weight", smoothness_weight, 0, 1000)
        check_within("smoothness_sigma", smoothness_sigma, 0.1, 100)
        check_within("appearance_weight", appearance_weight, 0, 1000)
        check_within("appearance_sigma", appearance_sigma, 0.1, 10_000)
        check_within("colour_sigma", colour_sigma, 0.1, 1000)
        self._iterations, self._colour_sigma = int(iterations), colour_sigma
        self._smoothness_weight, self._smoothness_sigma = smoothness_weight, smoothness_sigma
        self._appearance_weight, self._appearance_sigma = appearance_weight, appearance_sigma

    def __call__(self, image: np.ndarray, predict: Predict) -> np.ndarray:
        return self.refine(image, predict(image))

    def refine(self, image: np.ndarray, saliency: np.ndarray) -> np.ndarray:
        """Return the (H, W) float32 probability of foreground.

        Args:
            image: (H, W, 3) uint8 RGB.
            saliency: (H, W) in [0, 1].
        """
        small = limit_size(image)
        size = size_of(small)
        prior = resize_saliency(saliency, size)
        lattice = PermutohedralLattice(self._features(small))
        smooth = partial(gaussian_filter, sigma=self._smoothness_sigma, mode="constant")
        smoothness = _normalised(smooth, size)
        appearance = _normalised(lambda values: lattice.filter(values.ravel()).reshape(size), size)

        # With two labels, their softmax is the sigmoid of the difference between their energies.
        logits = unary = _energy(1 - prior) - _energy(prior)
        for _ in range(self._iterations):
            votes = 2 * expit(logits) - 1
            logits = (
                unary
                + self._smoothness_weight * smoothness(votes)
                + self._appearance_weight * appearance(votes)
            )
        return resize_saliency(expit(logits), size_of(image))

    def _features(self, image: np.ndarray) -> np.ndarray:
        rows, columns = np.indices(size_of(image), np.float32) / self._appearance_sigma
        colours = image.transpose(2, 0, 1) / np.float32(self._colour_sigma)
        return np.stack([columns, rows, *colours]).reshape(5, -1)


def _energy(probability: np.ndarray) -> np.ndarray:
    """Return DSS's unary energy of a label."""
    return -np.log(probability + _EPSILON) / (_TAU * expit(probability))


def _normalised(kernel: _Filter, size: tuple[int, int]) -> _Filter:
    """Turn a kernel K into D^-½·K·D^-½, where D has its row sums."""
    factors = kernel(np.ones(size, np.float32)) ** -0.5
    return lambda values: factors * kernel(factors * values)
