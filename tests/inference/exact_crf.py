"""DSS's dense CRF by its definition, with every pair of pixels. It suits crops alone."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax


def exact_crf(image, saliency, iterations=1, weights=(3, 5), sigmas=(3, 60, 5)):
    positions = np.indices(saliency.shape).reshape(2, -1).T
    appearance = np.hstack([positions / sigmas[1], image.reshape(-1, 3) / sigmas[2]])
    pairwise = 0
    for weight, features in zip(weights, (positions / sigmas[0], appearance), strict=True):
        kernel = np.exp(-cdist(features, features, "sqeuclidean") / 2)
        factors = kernel.sum(axis=1) ** -0.5
        pairwise = pairwise + weight * factors[:, None] * kernel * factors
    prior = np.stack([1 - saliency.ravel(), saliency.ravel()], axis=1).astype(float)
    unary = -np.log(prior + 1e-8) / (1.05 * expit(prior))
    beliefs = softmax(-unary, axis=1)
    for _ in range(iterations):
        beliefs = softmax(-unary + pairwise @ beliefs, axis=1)
    return beliefs[:, 1].reshape(saliency.shape)
