"""Time each baseline, and any trained models, from a decoded image to its map, on one thread.

    python benchmarks/baselines.py IMAGES [RUN...]

The models take turns on each image, so that noise hits all alike.
"""

import argparse
import time
from pathlib import Path

import cv2
import torch

import sodlab
from sodlab.baselines import BASELINES
from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pictures import read_image


def main() -> None:
    """Print each model's mean CPU time per image."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("runs", nargs="*")
    given = parser.parse_args()
    files = [given.images / name for name in list_pictures(given.images)]
    if not files:
        parser.error(f"{given.images} holds no image.")
    cv2.setNumThreads(1)
    torch.set_num_threads(1)

    models = {name: sodlab.load(name, accelerator="cpu") for name in [*BASELINES, *given.runs]}
    for model in models.values():
        model(files[0])  # the first call imports and allocates
    seconds = dict.fromkeys(models, 0.0)
    for image in map(read_image, files):
        for name, model in models.items():
            start = time.process_time()
            model(image)
            seconds[name] += time.process_time() - start

    print(f"{len(files)} images\n{'CPU ms':>8} {'× hc':>6}  model")
    for name, total in seconds.items():
        print(f"{1000 * total / len(files):8.1f} {total / seconds['hc']:6.2f}  {name}")


if __name__ == "__main__":
    main()
