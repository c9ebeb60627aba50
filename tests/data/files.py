"""Pictures and sets for the tests to read."""

import os
import struct
import zlib

import cv2
import numpy as np
import tifffile
from PIL import Image

from sodlab.data.io.fingerprints import file_fingerprint, fingerprint_of


def box(inside=255, outside=0, dtype=np.uint8):
    """32×32, with `inside` on rows and columns 8 to 23. Either value may be a colour."""
    pixels = np.full((32, 32, *np.shape(inside)), outside, dtype)
    pixels[8:24, 8:24] = inside
    return pixels


def painted(*strokes, on=0, dtype=np.uint8):
    """A 32×32 picture with each of the `(place, value)` strokes, on a background."""
    pixels = np.full((32, 32, *np.shape(on)), on, dtype)
    for place, value in strokes:
        pixels[place] = value
    return pixels


def stripes(*values, dtype=np.uint8):
    """Bands of four rows each, 32 wide."""
    return np.repeat(np.array(values, dtype), 4, axis=0)[:, None].repeat(32, axis=1)


def photograph(seed=0, size=(32, 32)):
    """Smooth random colours, as (H, W, 3) uint8."""
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), dtype=np.uint8)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def with_palette(indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(
        [channel for index in range(256) for channel in colours.get(index, (0,) * 3)]
    )
    return picture


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        path, **options
    )
    return path


def save_deep_colours(path, pixels):
    """Save RGB or RGBA pixels of more than 8 bits, which Pillow cannot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if path.suffix == ".jp2" else []
    assert cv2.imwrite(str(path), pixels[..., [2, 1, 0, 3][: pixels.shape[2]]], lossless)
    return path


def save_tiff(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **options)
    return path


def save_set(root, names, images="images/{}.jpg", masks="masks/{}.png", first_seed=0):
    """Save a pair per name, and return the two top folders as `FolderSet` takes them."""
    for seed, name in enumerate(names, first_seed):
        save(root / images.format(name), photograph(seed))
        save(root / masks.format(name), box())
    return {"images": root / images.split("/")[0], "masks": root / masks.split("/")[0]}


def save_blank_png(path, width, height):
    """Write a valid 1-bit PNG of any size without holding its pixels."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    packer, row = zlib.compressobj(1), bytes(1 + (width + 7) // 8)
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return path


def fingerprint_of_bytes(inventory, encoding="auto"):
    """Return the fingerprint that sodlab 0.1 gave a set, whatever it read in the files."""
    pairs = [
        (pair.name, file_fingerprint(pair.image_path) + file_fingerprint(pair.mask_path))
        for pair in inventory.samples
    ]
    return fingerprint_of([encoding, pairs])


def edit_unseen(path):
    """Change a byte near a JPEG or PNG file's end, and keep its size and modification time."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[-3 if path.suffix == ".jpg" else -1] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
