"""Time `SaliencyMetrics` beside PySODMetrics on decoded maps: on one thread, and on a GPU if any.

    python benchmarks/scoring_in_memory.py MAPS MASKS

`docs/benchmarks.md` says how to install PySODMetrics. `--without-peer` times sodlab alone.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import torch
from scoring_peer import Pair, peer_scores, read_pairs

from sodlab.metrics import SaliencyMetrics

Job = Callable[[], dict[str, float]]

NAMES = ("mae", "s_measure", "adaptive_e", "mean_e", "max_e", "adaptive_f", "mean_f", "max_f")


def sodlab_job(pairs: list[Pair], names: list[str], batch: int, device: str) -> Job:
    """Put the maps on the device, and return the work that is timed."""
    maps, masks = (
        [torch.from_numpy(a).to(device) for a in side] for side in zip(*pairs, strict=True)
    )

    def job() -> dict[str, float]:
        metrics = SaliencyMetrics(names).to(device)
        for start in range(0, len(maps), batch):
            metrics.update(maps[start : start + batch], masks[start : start + batch])
        return {name: score.item() for name, score in metrics.compute().items()}

    return job


def compare(pairs: list[Pair], repeats: int, *, weighted: bool, with_peer: bool) -> None:
    """Print each contestant's best time. They take turns, so that noise hits all alike."""
    names = [*NAMES, *["weighted_f"] * weighted]
    jobs: dict[str, Job] = {}
    if with_peer:
        jobs["PySODMetrics"] = partial(peer_scores, pairs, weighted=weighted)
        peer_scores(pairs[:1], weighted=weighted)  # imports it
    for batch in (32, 8, 1):
        jobs[f"CPU, batches of {batch}"] = sodlab_job(pairs, names, batch, "cpu")
    if torch.cuda.is_available():
        jobs["GPU, batches of 64"] = sodlab_job(pairs, names, 64, "cuda")

    seconds, scores = dict.fromkeys(jobs, float("inf")), {}
    for _ in range(repeats):
        for label, job in jobs.items():
            # CPU time is not stretched by other programs, but it would miss a GPU's work.
            clock = time.perf_counter if label.startswith("GPU") else time.process_time
            start = clock()
            scores[label] = job()
            seconds[label] = min(seconds[label], clock() - start)

    print(f"\nMAE, S, E and F{', with weighted F' if weighted else ''}")
    print(f"{'':20} {'ms per map':>10} {'times faster':>13} {'largest difference':>19}")
    first = next(iter(jobs))
    for label in jobs:
        gap = max(abs(scores[label][name] - scores[first][name]) for name in names)
        milliseconds = 1000 * seconds[label] / len(pairs)
        gain = seconds[first] / seconds[label]
        print(f"{label:20} {milliseconds:10.3f} {gain:13.1f} {gap:19.1e}")


def main() -> None:
    """Run the benchmark that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("maps", type=Path, help="a folder of PNG maps")
    parser.add_argument("masks", type=Path, help="a folder of masks with the same names and sizes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without-peer", action="store_true")
    arguments = parser.parse_args()

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    if not (pairs := list(read_pairs(arguments.maps, arguments.masks))):
        parser.error(f"{arguments.masks} holds no PNG file.")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "none"
    pixels = sum(mask.size for _, mask in pairs) // len(pairs)
    print(f"{len(pairs)} maps of {pixels:,} pixels on average. GPU: {gpu}.")
    for weighted in (False, True):
        compare(pairs, arguments.repeats, weighted=weighted, with_peer=not arguments.without_peer)


if __name__ == "__main__":
    main()
