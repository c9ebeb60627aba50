"""Two real processes, joined by gloo on loopback. Run as a module, this file is one of them."""

import json
import os
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch.distributed

from sodlab.metrics import SaliencyMetrics
from tests.metrics.samples import BOX, FULL, ZERO, floats, random_pairs, tensors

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
    return results


@pytest.mark.slow
def test_each_image_counts_once(tmp_path):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.metrics.test_distributed", str(rank), tmp_path / "store"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    try:
        outputs = [rank.communicate(timeout=180)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()

    alone = score_shards(0, 1)
    assert (alone["five"]["mae"], alone["five"]["n"], alone["one"]["n"]) == (0.2, 5, 1)
    for output in outputs:
        results = json.loads(output.splitlines()[-1])
        assert results == {name: pytest.approx(scores) for name, scores in alone.items()}


if __name__ == "__main__":
    rank, store = int(sys.argv[1]), Path(sys.argv[2]).as_uri()
    torch.distributed.init_process_group("gloo", store, timedelta(seconds=120), 2, rank)
    results = score_shards(rank, 2)
    # Without syncing, one process can look at its own images while the other does not.
    if rank == 0:
        local = SaliencyMetrics(sync_on_compute=False)
        local.update(tensors([BOX]), tensors([BOX]))
        assert len(local.per_image()["mae"]) == 1
    torch.distributed.destroy_process_group()
    print(json.dumps(results))
