"""Time the dense CRF on one thread, and hold it against the exact sums on crops of photographs.

    python -m benchmarks.postprocessing IMAGES MASKS [--count N]

Each map is its mask, blurred by 6 pixels, and each crop lies on the object's outline.
"""

import argparse
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np

from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pictures import read_image, read_map
from sodlab.data.resizing import resize_input
from sodlab.inference import DenseCRF
from tests.inference.exact_crf import exact_crf

SIZE, LARGE_SIZE, CROP = (300, 400), (4000, 6000), 48


def timed(function, *arguments):
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main() -> None:
    """Print the time, the memory and the error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("masks", type=Path)
    parser.add_argument("--count", type=int, default=18)
    given = parser.parse_args()
    cv2.setNumThreads(1)

    crf, seconds, crop_seconds, errors, maes = DenseCRF(), [], [], [], []
    for name in sorted(list_pictures(given.images))[: given.count]:
        image = resize_input(read_image(given.images / name), SIZE)
        mask = resize_input(read_map((given.masks / name).with_suffix(".png")), SIZE) > 128
        saliency = np.rint(cv2.GaussianBlur(255.0 * mask, (0, 0), 6)) / 255
        refined, spent = timed(crf.refine, image, saliency)
        seconds.append(spent)
        maes.append([np.abs(values - mask).mean() for values in (saliency, refined)])

        centre = np.unravel_index(np.abs(saliency - 0.5).argmin(), SIZE)
        top, left = np.clip(np.subtract(centre, CROP // 2), 0, np.subtract(SIZE, CROP))
        crop = np.s_[top : top + CROP, left : left + CROP]
        ours, our_seconds = timed(crf.refine, image[crop], saliency[crop])
        exact, exact_seconds = timed(exact_crf, image[crop], saliency[crop])
        errors.append(np.abs(ours - exact))
        crop_seconds.append([our_seconds, exact_seconds])

    print(f"{len(seconds)} images of 400×300: {np.mean(seconds):.2f} s, at most {max(seconds):.2f}")
    print("MAE: {:.4f} before, {:.4f} after".format(*np.mean(maes, axis=0)))
    ours, exact = np.sum(crop_seconds, axis=0)
    print(
        f"Crops of {CROP}×{CROP} against the exact sums: {exact / ours:.0f} times as fast, off by "
        f"{np.mean(errors):.4f} on average, {np.quantile(errors, 0.99):.4f} at the 99th "
        f"percentile and {np.max(errors):.4f} at most"
    )

    random = np.random.default_rng(0)
    large_map = cv2.resize(saliency.astype(np.float32), LARGE_SIZE[::-1])
    cases = {
        "Noise of 400×300": (random.integers(0, 256, (*SIZE, 3), np.uint8), saliency),
        "A photograph of 6000×4000": (resize_input(image, LARGE_SIZE), large_map),
    }
    for title, arguments in cases.items():
        tracemalloc.start()
        _, spent = timed(crf.refine, *arguments)
        print(f"{title}: {spent:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
