"""`sodlab profile`: measuring each subject, storing a run's profile, and printing them all."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sodlab.config.assembly import build_module
from sodlab.config.settings import NETWORK_KEYS, Settings
from sodlab.config.text import read_settings
from sodlab.console import Progress, print_table, show, warn
from sodlab.data.resizing import Size, as_size
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError, describe, some_of
from sodlab.profiling.measuring import profile_module
from sodlab.profiling.subjects import Subject
from sodlab.runs.documents import FORMAT, write_document
from sodlab.runs.folder import RunFolder
from sodlab.runs.profile import Conditions, Profile
from sodlab.training.hardware import choose_device, choose_precision

# For a network that takes each image at its own size: the commonest one in DUTS.
_USUAL_PHOTOGRAPH = 300, 400
_NETWORK_KEYS = {*NETWORK_KEYS, "image_size", "vit_pyramid"}


def profile(subjects: Sequence[Subject], *, passes: int | None, as_json: bool) -> None:
    """Profile each subject and print them all. A finished run keeps its profile, for `compare`."""
    profiles: dict[str, Profile] = {}
    by_network: dict[str, Profile] = {}
    with Progress("Profiling", len(subjects)) as progress:
        for subject in subjects:
            run = RunFolder(subject.path) if subject.path else None
            if run and run.has_record():
                # Runs of one network share a measurement, or noise would set their latencies apart.
                own = read_settings(run.config_file)
                network = own.model_dump_json(include=_NETWORK_KEYS)
                key = repr([network, run.record().user_code, subject.asked])
                found = by_network[key] = by_network.get(key) or _measure(subject, passes)
                _store(found, run, own)
            else:
                found = _measure(subject, passes)
            profiles[subject.name] = found
            progress.advance()
    if as_json:
        rows = [{"model": name, **found.model_dump()} for name, found in profiles.items()]
        show(*json.dumps({"format": FORMAT, "profiles": rows}, indent=2).split("\n"))
    else:
        _print_profiles(profiles)


def _measure(subject: Subject, passes: int | None) -> Profile:
    asked, typed = subject.asked, subject.typed
    device = choose_device(asked.trainer.accelerator)
    if subject.path:
        module, own = load_trained(subject.path, asked.stale)
    else:
        module, own = build_module(asked, fetch_weights=False, trains=False), asked
    if module.needs_originals:
        warn(f"{subject.name} also predicts from each image at its own size, which is left out.")
    # A config's batch and precision are those of training, so only typed ones count.
    precision = asked.trainer.precision if "trainer.precision" in typed else "32-true"
    return profile_module(
        module,
        _input_size(asked if "image_size" in typed else own),
        device,
        batch_size=asked.batch_size if "batch_size" in typed else 1,
        precision=choose_precision(precision, device),
        passes=passes,
    )


def _input_size(settings: Settings) -> Size:
    return as_size(settings.image_size or _USUAL_PHOTOGRAPH)


def _store(found: Profile, run: RunFolder, own: Settings) -> None:
    """Save a finished run's profile, unless its scores are of another input size."""
    try:
        if own.image_size and found.size != _input_size(own):
            raise SodlabError(f"It is tested at another size than {found.size_text}.")
        if run.record().status == "finished":
            with run.locked():
                write_document(run.profile_file, found)
    except (SodlabError, OSError) as error:
        warn(f"{run.path} does not keep this profile for `compare`. {describe(error)}")


def _print_profiles(profiles: Mapping[str, Profile]) -> None:
    header = ["model", "input", "parameters", "GMACs", "latency (ms)", "quartiles", "memory (MiB)"]
    print_table(header, ([name, *_cells(found)] for name, found in profiles.items()))
    alike: dict[Conditions, list[str]] = defaultdict(list)
    for name, found in profiles.items():
        alike[found.conditions].append(name)
    for conditions, names in alike.items():
        whose = f" of {some_of(names)}" * (len(alike) > 1)
        show(f"Latency and peak memory{whose}: {conditions}.")
    show("MACs are one image's convolutions, matrix products and attention. A MAC is two FLOPs.")
    for name, found in profiles.items():
        for note in _notes(found):
            show(f"{name}: {note}")


def _cells(found: Profile) -> list[str]:
    memory = found.peak_memory_bytes
    return [
        found.size_text,
        f"{found.parameters:,}",
        f"{found.macs / 1e9:.3f}{'+' * bool(found.uncounted)}",
        f"{found.latency_ms:.1f}",
        "{:.1f} to {:.1f}".format(*found.latency_quartiles_ms),
        "-" if memory is None else f"{memory / 2**20:.1f}",
    ]


def _notes(found: Profile) -> Iterator[str]:
    if calls := [f"{name} ({count}×)" for name, count in found.uncounted.items()]:
        yield f"the MACs leave out {', '.join(calls)}, which torch cannot count."
    if found.plain_macs:
        yield (
            "the MACs are of EnlargingConv as it runs here, mixing channels before it enlarges. "
            f"In the authors' order they are {found.plain_macs / 1e9:.3f} G."
        )
