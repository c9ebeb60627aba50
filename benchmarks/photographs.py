"""Write stand-ins for DUTS-TR, so that benchmarks need no download.

    python -m benchmarks.photographs DATA --count 2048

They are textured scenes, as JPEGs of DUTS' usual sizes. `DATA/maps` has a blurred map for each of
the masks in `DATA/masks`.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from sodlab.data.synthetic import Scene
from sodlab.data.threads import map_in_threads

SIZES = ((400, 300), (400, 300), (400, 267), (300, 400))
FOLDERS = ("DUTS-TR/DUTS-TR-Image", "DUTS-TR/DUTS-TR-Mask", "maps", "masks")
MOST_MAPS = 64


def write_sample(root: Path, shrink: int, index: int) -> None:
    """Write an image and its mask, and for the first few also a map."""
    scene, (width, height) = Scene(0, index, "clutter"), SIZES[index % len(SIZES)]
    size = (width // shrink, height // shrink)
    smooth = np.array(Image.fromarray(scene.image()).resize(size, Image.Resampling.BICUBIC))
    grain = np.random.default_rng(index).integers(-12, 13, (*smooth.shape[:2], 1))
    image = Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))
    mask = Image.fromarray(scene.mask()).resize(size, Image.Resampling.NEAREST)
    images, masks, maps, scored_masks = (root / folder / scene.name for folder in FOLDERS)
    image.save(images.with_suffix(".jpg"), quality=75)
    mask.save(masks.with_suffix(".png"))
    if index < MOST_MAPS:
        blurred = mask.filter(ImageFilter.GaussianBlur(size[0] / 40))
        Image.blend(blurred, image.convert("L"), 0.2).save(maps.with_suffix(".png"))
        mask.save(scored_masks.with_suffix(".png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="a new folder")
    parser.add_argument("--count", type=int, default=2048)
    parser.add_argument("--shrink", type=int, default=1, help="divides the sides")
    options = parser.parse_args()
    for folder in FOLDERS:
        (options.root / folder).mkdir(parents=True)
    write = partial(write_sample, options.root, options.shrink)
    list(map_in_threads(write, range(options.count)))
    files = list((options.root / FOLDERS[0]).iterdir())
    size = sum(file.stat().st_size for file in files) / len(files)
    print(f"{len(files):,} generated JPEGs of {size / 1000:.0f} kB on average.")
