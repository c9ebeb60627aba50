"""One job on several machines, each of which runs its command.

The first node does all that a job on one machine does: it holds the run's lock, decides whether to
skip, resume or start over, and tests. The others only join the fits that it announces, and stay
until it has ended, since Slurm may end a job as soon as one of its tasks has.
"""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from torch.distributed import DistError, TCPStore

from sodlab.config.settings import Settings, checked_settings
from sodlab.console import log
from sodlab.engine.announcing import STORE_VARIABLE, Fit, fit_key, open_store, record_digest
from sodlab.engine.train import FOLDER_VARIABLE
from sodlab.errors import SodlabError, first_line, lines_of, some_of
from sodlab.launch.signals import is_interrupted_twice, stop_signals_deferred, wait_for
from sodlab.launch.worker import started_worker, train_in_worker
from sodlab.runs.folder import RunFolder
from sodlab.studies.jobs import Job
from sodlab.training.hardware import check_devices, choose_device

_MOST_SECONDS_TO_MEET = 600
_MOST_SECONDS_TO_SEE_FILES = 90  # NFS remembers a folder's content for a minute
_PAUSE = 0.2
_HOW_TO_START = (
    "Use -m hydra/launcher=slurm, or `srun --ntasks-per-node=1` on so many nodes, or set "
    "NODE_RANK, MASTER_ADDR and MASTER_PORT on each machine."
)
# The keys of the store. Each node also sets `device <rank>`, by which it answers the roll call.
_SETTINGS, _FAILURE, _END, _PRESENT = "settings", "failure", "end", "present"


class Node(NamedTuple):
    """This machine's `rank`, and the `address` and `port` at which the first one listens."""

    rank: int
    address: str
    port: int

    @classmethod
    def among(cls, nodes: int) -> "Node":
        """Find this machine's place from Slurm's variables, or else from Lightning's."""
        variables = os.environ
        names = ("SLURM_JOB_NUM_NODES", "SLURM_NTASKS", "SLURM_NTASKS_PER_NODE")
        with suppress(KeyError, ValueError):
            is_slurm = [variables.get(name) for name in names] == [str(nodes), str(nodes), "1"]
            if is_slurm or variables.keys() >= {"NODE_RANK", "MASTER_ADDR", "MASTER_PORT"}:
                cluster = SLURMEnvironment(False) if is_slurm else LightningEnvironment()
                node = cls(cluster.node_rank(), cluster.main_address, cluster.main_port)
                if 0 <= node.rank < nodes and 0 < node.port < 2**16:
                    return node
        raise SodlabError(
            f"trainer.num_nodes is {nodes}, but this command is not one of {nodes} tasks on a node "
            f"each. {_HOW_TO_START}"
        )


def train_on_nodes(settings: Settings, job: Job) -> Path | None:
    """Do this machine's part of a job, and return the run folder if the job has succeeded."""
    node = Node.among(settings.trainer.num_nodes)
    return follow(node, settings) if node.rank else lead(node, settings, job)


def lead(node: Node, settings: Settings, job: Job) -> Path | None:
    """Run the job on the first node, which hosts the store and trains as one machine would."""
    with _hosted(node) as store:
        with _failure_shared(store, node):
            _call_the_roll(store, settings)
        environment = {STORE_VARIABLE: str(node.port)}
        run = train_in_worker(settings, job, environment, lambda: store.check([_FAILURE]))
        if run:
            store.set(_END, json.dumps(str(run)))
        elif store.check([_FAILURE]):
            log(f"Error: {store.get(_FAILURE).decode()}")
        return run


def follow(node: Node, settings: Settings) -> Path | None:
    """Join each fit that the first node announces, and return the job's run folder, if any."""
    log(f"This is node {node.rank}. The first one, {node.address}, prints the run's progress.")
    if not _poll(lambda: _is_listening(node), _MOST_SECONDS_TO_MEET):
        raise SodlabError(
            f"The first node does not answer at {node.address}:{node.port}. See its log, and check "
            "that the nodes can reach each other."
        )
    with suppress(DistError), _visited(node) as store:  # on that error, the first node is gone
        with _failure_shared(store, node):
            _answer_the_roll(store, node, settings)
        with stop_signals_deferred():
            fits = 0
            while not (store.check([_END]) or is_interrupted_twice()):
                if not store.check([key := fit_key(fits + 1)]):
                    time.sleep(_PAUSE)
                    continue
                fits += 1
                with suppress(SodlabError), _failure_shared(store, node):
                    _join(Fit.parse(store.get(key)), store, node)
        if end := json.loads(store.get(_END)):
            return Path(end)
    log("Error: the job has not finished. The first node's log has the cause.")
    return None


@contextmanager
def _hosted(node: Node) -> Iterator[TCPStore]:
    """Yield the store through which the nodes talk. Afterwards, let the others read the end."""
    try:
        store = open_store(node.port, hosts=True)
    except DistError as error:
        raise SodlabError(
            f"The first node cannot listen at port {node.port} ({first_line(error)}). "
            "Set MASTER_PORT to a free one."
        ) from None
    try:
        yield store
    finally:
        store.compare_set(_END, "", json.dumps(None))
        _poll(lambda: not store.add(_PRESENT, 0), 5)


@contextmanager
def _visited(node: Node) -> Iterator[TCPStore]:
    store = open_store(node.port, node.address)
    if store.check([f"device {node.rank}"]):
        raise SodlabError(
            f"{node.address}:{node.port} has a node {node.rank} already. Give each node its own "
            "NODE_RANK, and each job its own MASTER_PORT."
        )
    store.add(_PRESENT, 1)
    try:
        yield store
    finally:
        with suppress(DistError):
            store.add(_PRESENT, -1)


@contextmanager
def _failure_shared(store: TCPStore, node: Node) -> Iterator[None]:
    """Tell the other nodes of an error, unless one has failed before. They would wait in vain."""
    try:
        yield
    except SodlabError as error:
        store.compare_set(_FAILURE, "", f"On node {node.rank}: {' '.join(lines_of(error))}")
        store.compare_set(f"device {node.rank}", "", "none")
        raise


def _call_the_roll(store: TCPStore, settings: Settings) -> None:
    """Wait for every node, and refuse the job if one cannot take part."""
    store.set(_SETTINGS, settings.model_dump_json())
    answers = {rank: f"device {rank}" for rank in range(1, settings.trainer.num_nodes)}
    log(f"Waiting until all {settings.trainer.num_nodes} nodes have joined at port {store.port}.")
    if not _poll(lambda: store.check([*answers.values()]), _MOST_SECONDS_TO_MEET):
        absent = [rank for rank, key in answers.items() if not store.check([key])]
        raise SodlabError(f"These nodes have not joined: {some_of(absent)}. {_HOW_TO_START}")
    if store.check([_FAILURE]):
        raise SodlabError(store.get(_FAILURE).decode())
    kinds = {_device_type(settings), *(store.get(key).decode() for key in answers.values())}
    if len(kinds) > 1:
        raise SodlabError("Only some of the nodes have a GPU. Give each trainer.devices of them.")


def _answer_the_roll(store: TCPStore, node: Node, settings: Settings) -> None:
    if store.get(_SETTINGS).decode() != settings.model_dump_json():
        raise SodlabError(
            "The settings differ from the first node's. Give every node the same command, working "
            "directory and SODLAB_DATA."
        )
    store.set(f"device {node.rank}", _device_type(settings))


def _device_type(settings: Settings) -> str:
    options = settings.trainer
    device = choose_device(options.accelerator)
    check_devices(options.devices, options.sync_batchnorm, device, options.num_nodes)
    return device.type


def _join(fit: Fit, store: TCPStore, node: Node) -> None:
    """Give this node's ranks to a fit, which may be that of a run that the job's policy needs."""

    def is_abandoned() -> bool:
        with suppress(DistError):
            return store.check([_END])
        return True

    def sees_folder() -> bool:
        with suppress(OSError, SodlabError):
            return record_digest(RunFolder(Path(fit.folder))) == fit.record
        return False

    _poll(lambda: sees_folder() or is_abandoned(), _MOST_SECONDS_TO_SEE_FILES)
    if not sees_folder():
        raise SodlabError(
            f"{fit.folder} is not the folder that the first node sees. Put output_root on a file "
            "system that the nodes share."
        )
    environment = {
        FOLDER_VARIABLE: fit.folder,
        "NODE_RANK": str(node.rank),
        "MASTER_ADDR": node.address,
        "MASTER_PORT": str(fit.port),
    }
    with started_worker(checked_settings(fit.config), Job(), environment) as worker:
        if status := wait_for(worker.process, is_abandoned):
            raise SodlabError(*worker.error() or [f"Its process ended with status {status}."])


def _is_listening(node: Node) -> bool:
    """Say whether the first node answers. The store's own wait would hold off signals."""
    with suppress(OSError), socket.create_connection((node.address, node.port), timeout=5):
        return True
    return False


def _poll(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(_PAUSE)
    return holds
