"""Running an exported model beside the network that it came from."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from sodlab.data.resizing import Size, resize_input
from sodlab.data.synthetic import Scene
from sodlab.inference.predictor import Predictor


def greatest_difference(model: bytes, predictor: Predictor[Any], sizes: Iterable[Size]) -> float:
    """Return by how many grey levels the two differ at most, on a batch of scenes per size."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised too
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    differences = []
    for batch_size, size in zip((3, 1, 1), sizes, strict=False):
        images = [resize_input(Scene(0, i, "clutter").image(), size) for i in range(batch_size)]
        (saliency,) = session.run(None, {"images": np.stack(images)})
        differences.append(np.abs(np.rint(255 * saliency) - list(map(predictor, images))).max())
    return float(np.max(differences))
