"""Two real processes, joined by gloo on loopback. Run as a module, this file starts them."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch.distributed

from sodlab.metrics import FixationMetrics, FixationPool, SaliencyMetrics
from tests.metrics.samples import BOX, FULL, ZERO, floats, random_gazes, random_pairs, tensors

SETS = {
    "five": ([BOX] * 4 + [FULL], [BOX] * 4 + [ZERO]),
    "one": ([ZERO], [BOX]),
    "random": random_pairs(2, count=7),
}


def score_shards(rank, world):
    metrics, results = SaliencyMetrics(), {}
    for name, (maps, masks) in SETS.items():
        for index in range(rank, len(maps), world):
            metrics.update(tensors([maps[index]]), tensors([masks[index]]))
        results[name] = floats(metrics.compute()) | {
            "n": len(metrics.per_image()["mae"]),
            "middle_of_curve": metrics.curves()["f"][128].item(),
        }
        metrics.reset()
    for count in (1, 5):
        maps, fixations = random_gazes(0, count)
        fixations[1:2] = [torch.zeros_like(own) for own in fixations[1:2]]
        gazes = FixationMetrics(sigma=2, pool=FixationPool(fixations))
        gazes.update(maps[rank::world], fixations[rank::world])
        results[f"{count} gazes"] = floats(gazes.compute()) | {"n": len(gazes.per_image()["kl"])}
    return results


@pytest.mark.slow
def test_each_image_counts_once(tmp_path):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    subprocess.run(
        [sys.executable, "-m", "tests.metrics.test_distributed", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        check=True,
        timeout=300,
    )

    alone = score_shards(0, 1)
    assert (alone["five"]["mae"], alone["five"]["n"], alone["one"]["n"]) == (0.2, 5, 1)
    for rank in range(2):
        results = json.loads((tmp_path / f"{rank}.json").read_text())
        assert results == {name: pytest.approx(scores) for name, scores in alone.items()}


def run_rank(rank, folder):
    store = (folder / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, timedelta(seconds=120), 2, rank)
    results = score_shards(rank, 2)
    # Without syncing, one process can look at its own images while the other does not.
    if rank == 0:
        local = SaliencyMetrics(sync_on_compute=False)
        local.update(tensors([BOX]), tensors([BOX]))
        assert len(local.per_image()["mae"]) == 1
    torch.distributed.destroy_process_group()
    (folder / f"{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    # Forked, so that the ranks share the imports, which take most of the time.
    other = multiprocessing.get_context("fork").Process(
        target=run_rank, args=(1, Path(sys.argv[1])), daemon=True
    )
    other.start()
    run_rank(0, Path(sys.argv[1]))
    other.join()
