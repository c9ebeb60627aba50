"""Checking how runs would log to Weights & Biases."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import wandb

from sodlab.config.loggers import logger_component
from sodlab.config.settings import Settings
from sodlab.doctor.outcome import Outcome
from sodlab.errors import SodlabError, first_line
from sodlab.training import WandbLogger

_SYNC = "`wandb sync` uploads them later."


def check_wandb(settings: Settings, *, online: bool) -> Outcome:
    """Say which mode a run would get. Only with `online` is the server asked about the login."""
    if not issubclass(logger_component(settings).kind, WandbLogger):
        return Outcome("skipped", "Another logger is chosen.")
    try:
        with _client() as given:
            mode = "offline" if settings.logger.get("mode") == "offline" else given.mode
            is_offline = mode in ("offline", "dryrun")
            has_login = mode == "online" and wandb.login(prompt=False, verify=online)
    except (wandb.Error, ValueError) as error:
        raise SodlabError(
            f"W&B cannot be used ({first_line(error)}).",
            "Check the WANDB_ variables and `wandb login`, or set WANDB_MODE=offline.",
        ) from None
    if is_offline:
        return Outcome("ok", f"Runs log offline. {_SYNC}")
    if mode != "online":
        return Outcome("warning", f"The mode is {mode}. Unset WANDB_MODE, or run `wandb online`.")
    if not has_login:
        return Outcome("warning", f"Runs log offline until you run `wandb login`. {_SYNC}")
    asked = "The server accepts the login." if online else "--online asks the server."
    return Outcome("ok", f"Runs log online. {asked}")


@contextmanager
def _client() -> Iterator[wandb.Settings]:
    """Start W&B's local service, with no lasting log or error reports, and yield its settings."""
    with TemporaryDirectory() as logs:
        changes = {"WANDB_CACHE_DIR": logs, "WANDB_ERROR_REPORTING": "false"}
        before = {name: os.environ[name] for name in changes if name in os.environ}
        os.environ.update(changes)
        try:
            yield wandb.setup(wandb.Settings(silent=True)).settings
        finally:
            wandb.teardown()
            for name in changes:
                del os.environ[name]
            os.environ.update(before)
