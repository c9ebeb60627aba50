"""Keeping a run and the program that calls `sodlab.train` out of each other's global state."""

import logging
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from omegaconf.basecontainer import BaseContainer


@contextmanager
def restored_process() -> Iterator[None]:
    """Restore the environment, the import path, the signal handlers and two random generators."""
    environment, path = dict(os.environ), list(sys.path)
    pythons, numpys = random.getstate(), np.random.get_state()
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals() if is_main}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment.items() - os.environ.items())
        sys.path[:] = path
        random.setstate(pythons)
        np.random.set_state(numpys)


@contextmanager
def own_hydra() -> Iterator[None]:
    """Give the block a Hydra of its own, since the caller may be using the global one."""
    plugins, sources = deepcopy((Plugins.instance(), SourcesRegistry.instance()))
    callers = Singleton._instances, BaseContainer._resolvers
    own: Any = {Plugins: plugins, SourcesRegistry: sources, ConfigStore: ConfigStore.instance()}
    Singleton._instances, BaseContainer._resolvers = own, dict(BaseContainer._resolvers)
    try:
        yield
    finally:
        Singleton._instances, BaseContainer._resolvers = callers


@contextmanager
def restored_loggers() -> Iterator[None]:
    """Restore the level of each of Python's loggers, and the root's handlers."""
    levels, handlers = {logger: logger.level for logger in _loggers()}, list(logging.root.handlers)
    try:
        yield
    finally:
        for logger, level in levels.items():
            if logger.level != level:
                logger.setLevel(level)
        logging.root.handlers[:] = handlers


@contextmanager
def own_torch(accelerator: str) -> Iterator[None]:
    """Give torch its default flags, on which weights depend. Restore them and its generators."""
    import torch

    # Reading a GPU's generator takes memory on it, which a run on the CPU should not.
    uses_gpus = (accelerator != "cpu" and torch.cuda.is_available()) or torch.cuda.is_initialized()
    gpus = range(torch.cuda.device_count() if uses_gpus else 0)
    backends: Any = torch.backends
    with ExitStack() as held:
        held.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        held.enter_context(torch.inference_mode(False))
        held.enter_context(torch.enable_grad())
        for device in ["cpu", *["cuda"] * bool(gpus)]:
            held.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            held.enter_context(torch.device("cpu"))
        held.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)

        if torch.are_deterministic_algorithms_enabled():
            warns = torch.is_deterministic_algorithms_warn_only_enabled()
            held.callback(torch.use_deterministic_algorithms, True, warn_only=warns)
        else:
            held.callback(torch.use_deterministic_algorithms, False)
        torch.use_deterministic_algorithms(False)
        for flag in ("benchmark", "deterministic"):
            held.callback(setattr, backends.cudnn, flag, getattr(backends.cudnn, flag))
            setattr(backends.cudnn, flag, False)

        cudnn = backends.cudnn
        for operator in (backends.cuda.matmul, backends.mkldnn.matmul, cudnn.conv, cudnn.rnn):
            held.callback(setattr, operator, "fp32_precision", operator.fp32_precision)
        with suppress(RuntimeError):  # torch has no answer where the backends were set one by one
            held.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        with suppress(RuntimeError):
            held.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = True
        yield


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(logger for logger in named if isinstance(logger, logging.Logger))]
