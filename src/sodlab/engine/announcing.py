"""How the first node of a run on several machines calls the others to a fit."""

import json
import os
from typing import Any, NamedTuple

from torch.distributed import TCPStore

from sodlab.config.settings import Settings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.runs.folder import RunFolder

STORE_VARIABLE = "SODLAB_NODES_PORT"
"""Tells the first node's worker at which port its command hosts the nodes' store."""


class Fit(NamedTuple):
    """A fit that is about to begin.

    Attributes:
        config: Its settings.
        folder: Its run folder.
        record: The `record_digest`, by which a node knows that it sees the same folder.
        port: Where its ranks meet.
    """

    config: dict[str, Any]
    folder: str
    record: str
    port: int

    @classmethod
    def parse(cls, announced: bytes) -> "Fit":
        """Read what `announce_fit` has stored."""
        return cls(*json.loads(announced))


def announce_fit(settings: Settings, folder: RunFolder, port: int) -> None:
    """Put a fit into the nodes' store, so that the other nodes start their ranks."""
    fit = Fit(settings.model_dump(mode="json"), str(folder.path), record_digest(folder), port)
    store = open_store(int(os.environ[STORE_VARIABLE]))
    store.compare_set(fit_key(store.add("fits", 1)), "", json.dumps(fit))  # `set` awaits no answer


def fit_key(number: int) -> str:
    """Return the store's key for a job's first, second or later fit."""
    return f"fit {number}"


def open_store(port: int, address: str = "127.0.0.1", *, hosts: bool = False) -> TCPStore:
    """Connect to the store through which a job's nodes talk, or host it for all of them."""
    return TCPStore(address, port, is_master=hosts, wait_for_workers=False)


def record_digest(folder: RunFolder) -> str:
    """Return a digest of `run.json`, which names the launch and the updates so far."""
    return fingerprint_of(folder.record().model_dump(mode="json"))
