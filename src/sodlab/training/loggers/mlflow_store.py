"""Opening an MLflow store that parallel jobs share, and that may have moved with its study."""

import logging
import os
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from sodlab.atomic import confined, move, scratch_folder
from sodlab.waiting import wait_for_lock

_ARTIFACTS = "mlartifacts"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By MLflow's own, each call to a server that is down would stall the run for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # No connection stays open, which a forked loader would inherit.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}


def set_mlflow_defaults() -> None:
    """Turn off telemetry and long waits, unless the user has chosen. Call it before the import."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def open_store(given_uri: str | None, study: Path) -> tuple[str, str | None]:
    """Ready a store, by default the study's own. Return its URI, and that of its artifacts."""
    set_mlflow_defaults()
    from mlflow.tracking import MlflowClient

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
    if given_uri and not given_uri.startswith("sqlite"):
        return given_uri, None
    # MLflow creates its tables under no lock.
    with wait_for_lock(study / ".mlflow.lock", "opening MLflow's store"):
        if given_uri:
            MlflowClient(given_uri)
            return given_uri, None
        file, artifacts = confined(study / "mlflow.db"), confined(study / _ARTIFACTS).as_uri()
        if not file.exists():
            # Aside, as a kill would leave half the tables. MLflow remembers each URI it has opened.
            with scratch_folder(study / f".mlflow-{secrets.token_hex(8)}") as scratch:
                MlflowClient(_uri_of(scratch / file.name))
                move(scratch / file.name, file)
        _follow_move(file, artifacts)
        MlflowClient(_uri_of(file))  # which migrates an older MLflow's store
    return _uri_of(file), artifacts


def _uri_of(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def _follow_move(file: Path, artifacts: str) -> None:
    """Point a store at the artifacts beside it. MLflow has no call to change their paths."""
    with closing(sqlite3.connect(file, timeout=60)) as store, store:
        store.execute(
            "UPDATE experiments SET artifact_location = :new WHERE artifact_location != :new",
            {"new": artifacts},
        )
        of_run = ":new || '/' || run_uuid || '/artifacts'"
        store.execute(
            f"UPDATE runs SET artifact_uri = {of_run} WHERE artifact_uri != {of_run}",
            {"new": artifacts},
        )
