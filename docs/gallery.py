"""Draw the README's picture: `python docs/gallery.py MODEL docs/gallery.jpg`.

The photographs are scikit-image's samples, which are in the public domain or under CC0.
"""

import sys

import numpy as np
from PIL import Image
from skimage import data

import sodlab

PHOTOGRAPHS = (data.astronaut, data.coffee, data.camera, data.rocket)
HEIGHT, GAP, SQUARE = 180, 4, 10


def on_chequers(photograph: Image.Image, alpha: Image.Image) -> Image.Image:
    """Show a cutout as an editor does, over grey squares."""
    rows, columns = np.indices((photograph.height, photograph.width)) // SQUARE
    squares = Image.fromarray(np.where((rows + columns) % 2, 215, 250).astype(np.uint8))
    return Image.composite(photograph, squares.convert("RGB"), alpha)


def main(model: str, file: str) -> None:
    """Save a column for each photograph, with its map and its cutout below it."""
    predict, columns = sodlab.load(model), []
    for load in PHOTOGRAPHS:
        photograph = Image.fromarray(load()).convert("RGB")
        saliency = Image.fromarray(predict(np.asarray(photograph)))
        size = round(photograph.width * HEIGHT / photograph.height), HEIGHT
        photograph, saliency = photograph.resize(size), saliency.resize(size)
        pictures = photograph, saliency.convert("RGB"), on_chequers(photograph, saliency)
        margins = (0, GAP), (0, GAP), (0, 0)
        columns.append(np.vstack([np.pad(part, margins, constant_values=255) for part in pictures]))
    Image.fromarray(np.hstack(columns)[:-GAP, :-GAP]).save(file, quality=88)


if __name__ == "__main__":
    main(*sys.argv[1:])
