"""Take the tutorial's pictures: `python docs/tutorial/pictures.py FOLDER`.

FOLDER is where the tutorial was followed. It needs poppler's `pdftoppm`.
"""

import io
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageOps

HERE = Path(__file__).parent
WIDTH = 720


def drawn(file: Path) -> Image.Image:
    """Return a picture, or a PDF file's first page without its margins."""
    if file.suffix != ".pdf":
        return Image.open(file).convert("RGB")
    page = subprocess.check_output(["pdftoppm", "-r", "200", "-singlefile", file])
    picture = Image.open(io.BytesIO(page))
    return ImageOps.expand(picture.crop(ImageOps.invert(picture).getbbox()), 12, "white")


def main(folder: str) -> None:
    """Save each picture beside this script, at a page's width."""
    patterns = {
        "panel.jpg": "outputs/horses/*-none-*/seed0/panels/test/slopes.jpg",
        "policies.jpg": "policies.png",
        "differences.png": "paper/figures/differences.pdf",
        "grid.jpg": "paper/figures/grid.pdf",
        "table.png": "paper.pdf",
    }
    for name, pattern in patterns.items():
        (file,) = Path(folder).glob(pattern)
        picture = drawn(file)
        is_photograph = name.endswith(".jpg")
        picture.thumbnail((WIDTH, WIDTH) if is_photograph else (2 * WIDTH, 2 * WIDTH))
        (picture if is_photograph else picture.quantize(32)).save(HERE / name, quality=72)


if __name__ == "__main__":
    main(*sys.argv[1:])
