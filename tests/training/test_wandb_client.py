"""What W&B's real client writes for upload, and what it does when its server is of no use."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
import torch
import wandb

import sodlab
from sodlab.runs import wandb_runs
from sodlab.training import WandbLogger
from sodlab.training.loggers.base import LoggedRun
from tests.tiny import load, read_wandb, train_tiny, wandb_curve, wandb_files

pytestmark = pytest.mark.slow
STEPS = [(10, 0.25), (20, 0.5), (30, 0.75)]
HANGS = 0


@contextmanager
def serving(status=200, *, stream_status=200, rows=0):
    """Be a W&B server that has so many `rows` of a run. Yields its URL and its (path, body) pairs.

    It answers the stream of logged values with `stream_status`, and all else with `status`.
    """
    requests, released = [], threading.Event()
    place = {"name": "sodlab", "entity": {"name": "team"}}
    earlier = {
        "name": "abc",
        "historyLineCount": rows,
        "historyTail": json.dumps([json.dumps({"_step": rows - 1})]),
        "eventsLineCount": 0,
        "logLineCount": 0,
        "eventsTail": "[]",
        "summaryMetrics": "{}",
        "config": "{}",
        "wandbConfig": '{"t": 1}',
    }
    data = {
        "viewer": {"id": "1", "entity": "team"},
        "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []},
        "model": {**place, "bucket": earlier if rows else None},
        "upsertBucket": {"bucket": {"id": "1", "name": "abc", "project": place}},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            answer = stream_status if self.path.endswith("file_stream") else status
            if answer == HANGS:
                released.wait()
            elif answer != 200:
                self.send_error(answer)
            else:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"data": data}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            wandb.teardown()
            released.set()
            server.shutdown()


@pytest.fixture
def client(monkeypatch, tmp_path):
    """Sets variables for a new client, which knows no account and no address beyond loopback."""

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    wandb.teardown()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with serving(404) as (url, _):
        set_variables(
            NETRC=tmp_path / "netrc",
            NO_PROXY="127.0.0.1",
            WANDB_BASE_URL=url,
            WANDB_CACHE_DIR=tmp_path / "cache",
            WANDB_CONFIG_DIR=tmp_path / "settings",
            WANDB_DATA_DIR=tmp_path / "staged",
            WANDB_DOCKER="private-image",
            WANDB_ERROR_REPORTING="false",
            WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL=url,
        )
        yield set_variables
        wandb.teardown()


def track_steps(folder):
    logger = WandbLogger(timeout=1)
    logger.start(LoggedRun("abc", "study", "variant", 0, {}, folder))
    for updates, score in STEPS:
        logger.log_metrics({"score": score}, updates)
        if updates == 20:
            logger.save()
    logger.finalize("success")
    (file,) = folder.glob("wandb/offline-run-*/run-abc.wandb")
    return wandb_curve(file, "score")


@pytest.mark.exhaustive
@pytest.mark.parametrize("status", [HANGS, 401], ids=["hangs", "refuses"])
def test_a_useless_server_means_logging_offline(client, tmp_path, capsys, status):
    with serving(status) as (url, requests):
        client(WANDB_BASE_URL=url, WANDB_API_KEY="0" * 40)
        assert track_steps(tmp_path) == STEPS
    assert "/graphql" in dict(requests)
    said = capsys.readouterr().err
    assert "W&B cannot be used online" in said
    assert "wandb sync" in said


def test_a_closed_port_means_logging_offline(client, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client(WANDB_BASE_URL=f"http://127.0.0.1:{closed.getsockname()[1]}", WANDB_API_KEY="0" * 40)
        assert track_steps(tmp_path) == STEPS


def test_no_login_means_logging_offline(client, tmp_path, capsys):
    assert track_steps(tmp_path) == STEPS
    assert "Not logged in" in capsys.readouterr().err


def test_nothing_private_is_written_for_upload(client, tmp_path, monkeypatch):
    project = tmp_path / "private-project"
    project.mkdir()
    monkeypatch.chdir(project)
    Path("notes.py").write_text("")
    git = "git", "-c", "user.name=private-name", "-c", "user.email=private-mail@example.invalid"
    remote = "remote add origin https://example.invalid/private-remote.git"
    for command in ("init -q", remote, "add .", "commit -q -m start"):
        subprocess.run([*git, *command.split()], check=True)
    Path("notes.py").write_text("private-change")
    monkeypatch.setattr("sys.argv", ["sodlab", "private-argument"])
    client(
        SLURM_JOB_ACCOUNT="private-account",
        WANDB_HOST="private-host",
        WANDB_MODE="offline",
        WANDB_SAVE_CODE="true",
        WANDB_USERNAME="private-user",
        WANDB_X_STATS_SAMPLING_INTERVAL=0.1,
    )
    run = train_tiny(project / "private-outputs", "logger=wandb", "data_root=private-data")

    (file,) = wandb_files(run)
    (table,) = [path for path in (file.parent / "files").rglob("*") if path.is_file()]
    assert table.name.startswith("pr_curve")
    records = file.read_bytes()
    assert b"proc.memory" in records
    assert b"private-" not in records
    assert str(Path(sodlab.__file__).parents[2]).encode() not in records
    host = socket.gethostname().encode()
    assert bytes([0x12, len(host)]) + host not in records  # as the load figures would spell it
    assert read_wandb("summary", file)["config"]["optimizer"]["lr"] == 0.003


def test_an_uploaded_checkpoint_holds_no_folder_and_still_loads(client, tiny_run, tmp_path):
    client(WANDB_MODE="offline")
    checkpoint = load(tiny_run, "best")
    checkpoint["config"]["backbone"]["weights"] = "/home/private-user/start.pth"
    torch.save(checkpoint, "best.ckpt")
    logger = WandbLogger(save_checkpoint=True)
    logger.start(LoggedRun("abc", "study", "variant", 0, {}, tmp_path))
    logger.log_checkpoint(Path("best.ckpt"))
    logger.finalize("success")

    (staged,) = tmp_path.glob("staged/artifacts/staging/*")
    assert torch.load(staged)["config"]["backbone"]["weights"] == "start.pth"
    assert checkpoint["config"]["output_root"].encode() not in staged.read_bytes()
    assert sodlab.load(staged).identity == sodlab.load(tiny_run.path).identity


def test_an_agents_variables_are_followed(client, tmp_path):
    Path("sweep.yaml").write_text("optimizer.lr: {value: 0.003}")
    agent = {"WANDB_SWEEP_ID": "the-sweep", "WANDB_SWEEP_PARAM_PATH": "sweep.yaml"}
    client(WANDB_MODE="offline", WANDB_PROJECT="theirs", WANDB_RUN_ID="agents", **agent)
    described = ("logger.tags=[the-tag]", "logger.notes=the-notes", "max_updates=1", "test_sets=[]")
    run = train_tiny(tmp_path / "outputs", "logger=wandb", *described)
    (file,) = wandb_files(run)
    assert (file.name, run.record().wandb_id) == ("run-agents.wandb", "agents")
    assert all(word in file.read_bytes() for word in b"theirs the-sweep the-tag the-notes".split())

    # A run that the agent's own one needs first.
    logger = WandbLogger()
    logger.start(LoggedRun("abc", "study", "judge", 0, {}, tmp_path, is_only_run=False))
    assert (logger.version, logger.name, logger.experiment.sweep_id) == ("abc", "theirs", None)
    logger.finalize("success")
    assert os.environ["WANDB_RUN_ID"] == "agents"


@pytest.mark.parametrize(
    ("variables", "keys", "place"),
    [
        ({}, {}, ("sodlab", "")),
        ({"WANDB_PROJECT": "a", "WANDB_ENTITY": "b"}, {}, ("a", "b")),
        ({"WANDB_PROJECT": "a", "WANDB_ENTITY": "b"}, {"project": "c", "entity": "d"}, ("c", "d")),
    ],
)
def test_a_key_goes_before_a_variable(client, tmp_path, variables, keys, place):
    client(WANDB_MODE="offline", **variables)
    logger = WandbLogger(**keys)
    logger.start(LoggedRun("abc", "study", "variant", 0, {}, tmp_path, wandb_id="earlier"))
    assert (logger.experiment.project, logger.experiment.entity) == place
    assert logger.version == "earlier"
    logger.finalize("success")


@pytest.mark.exhaustive
@pytest.mark.parametrize("status", [HANGS, 401], ids=["hangs", "refuses"])
def test_a_failed_upload_is_given_up_and_made_good(client, tmp_path, monkeypatch, capsys, status):
    run, journal = LoggedRun("abc", "study", "variant", 0, {}, tmp_path), "wandb/unconfirmed.json"
    with serving(stream_status=status) as (url, _), monkeypatch.context() as patch:
        client(WANDB_BASE_URL=url, WANDB_API_KEY="0" * 40)
        if status == HANGS:
            patch.setattr(wandb_runs, "_MOST_SECONDS_TO_FINISH", 0.5)
        (logger := WandbLogger()).start(run)
        for updates, score in STEPS:
            logger.log_metrics({"score": score}, updates)
        logger.save()
        saved = (tmp_path / journal).read_bytes()  # as a kill would leave it
        logger.finalize("interrupted")
    (part,) = tmp_path.glob("wandb/run-*")
    assert wandb_curve(part / "run-abc.wandb", "score") == STEPS
    assert f"To complete it: wandb sync {part}" in capsys.readouterr().err
    assert (tmp_path / journal).read_bytes() == saved

    with serving(rows=1) as (url, requests):
        client(WANDB_BASE_URL=url)
        (logger := WandbLogger()).start(run)
        assert logger.experiment.settings.finish_timeout == 60
        logger.finalize("interrupted")
    streamed = [json.loads(body) for path, body in requests if path.endswith("file_stream")]
    files = [request.get("files", {}).get("wandb-history.jsonl", {}) for request in streamed]
    rows = [json.loads(row) for file in files for row in file.get("content", [])]
    assert [(row["trainer/global_step"], row["score"]) for row in rows] == STEPS[1:]
    assert any(request.get("preempting") for request in streamed)
    assert not (tmp_path / journal).exists()


def test_what_is_logged_after_wandbs_process_has_ended_comes_with_the_resume(client, tmp_path):
    client(WANDB_MODE="offline")
    run = LoggedRun("abc", "study", "variant", 0, {}, tmp_path)
    before = psutil.Process().children()
    (logger := WandbLogger()).start(run)
    logger.log_metrics({"score": 0.5}, 1)
    logger.save()
    assert b"score" in Path(logger.experiment.settings.sync_file).read_bytes()
    (service,) = set(psutil.Process().children()) - set(before)
    service.terminate()  # as Slurm does
    service.wait()
    with suppress(OSError):
        logger.log_metrics({"score": 0.5}, 2)
    logger.save()
    logger.finalize("interrupted")

    (logger := WandbLogger()).start(run)
    logger.finalize("success")
    parts = tmp_path.glob("wandb/offline-run-*/run-abc.wandb")
    assert sorted(step for file in parts for step, _ in wandb_curve(file, "score")) == [1, 2]
