"""Writing a finished run's tested model as a folder to publish."""

import hashlib
from pathlib import Path

import numpy as np

from sodlab.atomic import new_folder, write_atomically
from sodlab.config.anonymous import anonymous_config, public_set
from sodlab.config.settings import NETWORK_KEYS, Stale
from sodlab.config.text import read_settings
from sodlab.config.user_code import user_code
from sodlab.console import show, warn
from sodlab.data.synthetic import Scene
from sodlab.engine.model_card import model_card
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError, first_line
from sodlab.inference.network import NetworkPredictor
from sodlab.metrics.names import family_of
from sodlab.runs.folder import RunFolder
from sodlab.runs.published import Manifest, PublishedFolder
from sodlab.runs.results import Result, read_result
from sodlab.seals import add_seal, foreign_files_error
from sodlab.studies.listing import list_runs
from sodlab.studies.runs import read_run
from sodlab.training.published_weights import as_safetensors


def publish(path: Path, out: Path, stale: Stale = "retrain") -> None:
    """Write the weights that a run is tested with, their config and their card into `out`."""
    run = _finished_run(path)
    _refuse_to_replace(out)
    record, stored = run.record(), read_settings(run.config_file)
    (entry,) = list_runs([read_run(run)]).entries
    module, trained = load_trained(run.path, stale)
    # A run can be given other test sets after its checkpoint is saved.
    config, latest = anonymous_config(trained), anonymous_config(stored)
    config |= {key: latest[key] for key in ("test_sets", "protocol")}

    tested = NetworkPredictor(module, trained.image_size, batch_size=1)
    weights = as_safetensors(module.network.state_dict())
    is_public = public_set(trained.dataset, trained.data_root) is not None
    manifest = Manifest(
        config=config,
        image_scale=module.image_scale._asdict(),
        weights_sha256=hashlib.sha256(weights).hexdigest(),
        # Today's, which is the run's unless the user has vouched for a change.
        user_code=user_code({key: config[key] for key in NETWORK_KEYS if key in config}),
        data_fingerprint=record.data_fingerprint if is_public else "",
        dropped=record.holdout.dropped if record.holdout and is_public else [],
    )
    results = _results_of(run, tested.identity)
    learnt = family_of(module.validated_scores)
    card = add_seal(model_card(manifest, record, results, learnt).encode(), ".md", "export")
    if run.record().tracker_id != record.tracker_id:
        raise SodlabError(f"{run.path} has been started over meanwhile. Repeat the command.")

    with new_folder(out) as scratch:
        folder = PublishedFolder(scratch)
        write_atomically(folder.weights_file, weights)
        write_atomically(folder.config_file, manifest.text())
        write_atomically(folder.card_file, card)
        _check_same_maps(folder, tested)
        _refuse_to_replace(out)
    if entry.state == "stale":
        warn(f"{entry.cause} The card's recipe will no longer give these weights.")
    if not results:
        warn("The run has no scores, so its card has none. `sodlab evaluate` adds them.")
    show(f"Weights: those of {stored.checkpoint}.ckpt, which the run is tested with.")
    show(f"Model folder: {out}")


def _finished_run(path: Path) -> RunFolder:
    if path.is_file() or PublishedFolder.at(path):
        raise SodlabError(
            f"{path} is not a run folder, and only that says which weights were tested and how "
            "they scored. Give the run's folder, or an --out that ends in .onnx."
        )
    run = RunFolder.existing(path)
    if (status := run.record().status) != "finished":
        raise SodlabError(
            f"{path} is {status}, not finished. Repeat its `sodlab train` command first."
        )
    if read_settings(run.config_file).debug:
        raise SodlabError(f"{path} is a debug run, and no result. Train it without debug.")
    return run


def _refuse_to_replace(out: Path) -> None:
    if out.resolve() == Path.cwd():
        raise SodlabError("--out is the working directory. Name a new folder, as in --out model.")
    foreign = PublishedFolder(out).foreign_files() if out.is_dir() else [out] * out.exists()
    if foreign:
        raise foreign_files_error(foreign, "export")


def _results_of(run: RunFolder, weights: str) -> dict[str, Result]:
    """Return the results of these weights by test set. One of format 1 names no weights."""
    files = sorted(run.result_file("any").parent.glob("[!.]*.json"), key=lambda file: file.stem)
    results = {file.stem: read_result(file) for file in files}
    return {name: result for name, result in results.items() if result.model in (None, weights)}


def _check_same_maps(folder: PublishedFolder, tested: NetworkPredictor) -> None:
    """Load the folder as a stranger would, since a network may need a path that has been cut."""
    image = Scene(0, 0, "clutter").image()
    layers = {
        name: np.resize(image / 255, (*image.shape[:2], layer.channels))
        for name, layer in tested.input_layers.items()
    }
    try:
        published, settings = load_trained(folder.path)
        saliency = NetworkPredictor(published, settings.image_size, batch_size=1)(image, **layers)
    except (SodlabError, OSError) as error:
        cause = first_line(error).removeprefix(f"{folder.config_file}: ")
    else:
        if np.array_equal(saliency, tested(image, **layers)):
            return
        cause = "it gives other maps"
    raise SodlabError(
        f"The published model would not be the tested one ({cause}), so nothing is written. Its "
        "network must read no file of yours and draw nothing at random. Keep such data in buffers."
    )
