"""Photographs that count as large, yet are quick to make."""

import time

import numpy as np
from PIL import Image

from sodlab.data import FolderSet
from tests.data.files import photograph

SIZE = (660, 880)


def write_large(folder, count, size=SIZE):
    """Write pairs whose small object has stripes of six pixels."""
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        image = np.array(Image.fromarray(photograph(number)).resize(size[::-1]))
        mask, box = np.zeros(size, np.uint8), np.s_[200:296, 100 + 60 * number : 196 + 60 * number]
        mask[box], image[box] = 255, (np.arange(96) // 6 % 2 * 255)[:, None]
        Image.fromarray(image).save(folder / f"images/{number}.jpg", quality=95)
        Image.fromarray(mask).save(folder / f"masks/{number}.png", compress_level=1)
    return folder


def inspected(folder):
    found = FolderSet(images=folder / "images", masks=folder / "masks").inspect("dataset")
    if all(sample.metadata.stamp for sample in found.samples):
        return found
    time.sleep(0.03)  # until the files are old enough to have stamps
    return inspected(folder)
