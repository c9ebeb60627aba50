"""Draw the tutorial's data set: `python examples/tutorial/horses.py FOLDER`.

Each picture has a horse among boulders of its own colour, so only its shape tells it apart. The
training horses all face one way, on level ground. The test horses face either way, on slopes.
The silhouette and the textures are scikit-image's samples, which are under CC0.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

SIDE = 128
COUNTS = {"train": 160, "test": 60}
COATS = ("#6b3e1e", "#2b2522", "#e8e2d6", "#a8642a", "#8d8a86")
GROUNDS = ("#7fae4e", "#c9b46a", "#5f9a78")
HORSE = Image.fromarray(~data.horse()).convert("L")
TEXTURES = (Image.fromarray(data.grass()), Image.fromarray(data.gravel()))


def horse_mask(random: np.random.Generator, is_test: bool) -> Image.Image:
    """Return a silhouette of any size at any place."""
    horse = HORSE
    if is_test:
        horse = ImageOps.mirror(horse) if random.random() < 0.5 else horse
        horse = horse.rotate(random.uniform(-35, 35), expand=True)
    size = int(random.integers(72, 104))
    horse = ImageOps.contain(horse.crop(horse.getbbox()), (size, size))
    mask = Image.new("L", (SIDE, SIDE))
    mask.paste(horse, tuple(random.integers(SIDE - np.array(horse.size)).tolist()))
    return mask


def photograph(random: np.random.Generator, mask: Image.Image) -> Image.Image:
    """Return the ground, three boulders, and the horse of this mask."""
    left, top = random.integers(256, size=2).tolist()
    texture = TEXTURES[random.integers(2)].resize(
        (SIDE, SIDE), box=(left, top, left + 256, top + 256)
    )
    image = ImageOps.colorize(texture, "#20301a", "#f0f0d0", mid=random.choice(GROUNDS))
    coat = random.choice(COATS)
    for _ in range(3):
        centre, radii = random.uniform(0, SIDE, size=2), random.uniform(8, 20, size=2)
        ImageDraw.Draw(image).ellipse([*centre - radii, *centre + radii], coat)
    image.paste(coat, mask=mask)
    return image


def main(folder: str) -> None:
    """Write `images` and `masks` for each split."""
    random = np.random.default_rng(0)
    for split, count in COUNTS.items():
        images, masks = Path(folder, split, "images"), Path(folder, split, "masks")
        images.mkdir(parents=True)
        masks.mkdir()
        for number in range(count):
            mask = horse_mask(random, is_test=split == "test")
            photograph(random, mask).save(images / f"{number:03d}.jpg", quality=90)
            mask.save(masks / f"{number:03d}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
