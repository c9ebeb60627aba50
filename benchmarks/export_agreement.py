"""Compare an exported model's maps with those of `sodlab predict`, from photograph to map.

    python benchmarks/export_agreement.py RUN FILE.onnx IMAGES...

FILE.onnx is what `sodlab export RUN` wrote.
"""

import argparse
from pathlib import Path

import numpy as np
import onnxruntime

import sodlab
from sodlab.data.io.listing import list_pictures
from sodlab.data.io.pictures import read_image


def main() -> None:
    """Print the differences in grey levels, over all images of the folders."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("onnx")
    parser.add_argument("folders", nargs="+", type=Path)
    given = parser.parse_args()
    model = sodlab.load(given.run, accelerator="cpu")
    session = onnxruntime.InferenceSession(given.onnx, providers=["CPUExecutionProvider"])

    files = [folder / name for folder in given.folders for name in list_pictures(folder)]
    largest, means = [], []
    for image in map(read_image, files):
        (saliency,) = session.run(["saliency"], {"images": image[None]})
        difference = np.abs(np.rint(255 * saliency[0]) - model(image))
        largest.append(difference.max())
        means.append(difference.mean())
    print(f"{np.sum(np.array(largest) > 1)} of {len(files)} images differ by over one level.")
    print(f"Greatest difference: {max(largest):g}. Mean: {np.mean(means):.4f}.")
    print(f"Greatest mean of an image: {max(means):.3f}.")


if __name__ == "__main__":
    main()
