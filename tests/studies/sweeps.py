"""Sweeps as their launches record them, with invented results in place of training."""

import copy
import itertools
from functools import cache

from sodlab.config.compose import compose_settings
from sodlab.config.identity import deciding_settings, label
from sodlab.config.text import write_config
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Origin, RunRecord
from sodlab.runs.results import write_result
from sodlab.studies.jobs import JobFile, JobRecord
from tests.compare.studies import invented

CHOICES = {"augment": "hflip", "inpainter": "opencv", "loss": "bce_iou", "model": "unet"}
_clock = itertools.count(1000)


@cache
def _composed(overrides):
    return compose_settings(["dataset=synthetic", *overrides])


def launch(study, command, *, begin=True, recorded=True, sets=("ecssd",), images=4, **record):
    """Record a sweep, and finish those of its runs that are new. Return each job's run folder.

    Args:
        study: Its folder.
        command: Overrides, such as `augment=none,hflip seed=0,1`.
        begin: False leaves the jobs queued.
        recorded: False gives the runs of format 1, without origins or job files.
        sets: The test sets.
        images: The size of each.
        **record: Fields of `run.json`.
    """
    values = {key: text.split(",") for key, text in (word.split("=") for word in command.split())}
    swept, now, folders = [key for key in values if len(values[key]) > 1], next(_clock), []
    for number, chosen in enumerate(itertools.product(*values.values())):
        typed = dict(zip(values, chosen, strict=True))
        seed = int(typed.get("seed", 0))
        settings = _composed(tuple(f"{key}={typed[key]}" for key in typed if key != "seed"))
        config = copy.deepcopy(settings.model_dump(mode="json")) | {"seed": seed}
        choices = CHOICES | {key: typed[key] for key in typed if key in CHOICES}
        origin = Origin(choices=choices, overrides=typed, swept=swept, launched_at=now)
        identity = fingerprint_of(deciding_settings(settings))[:10]
        folders.append(folder := RunFolder.of(study, label(settings), identity, seed))
        if recorded:
            place = folder.path.relative_to(study).as_posix()
            job = JobRecord(launch=f"at{now}", number=number, origin=origin, config=config)
            job = job.model_copy(update={"run": place, "total_updates": 100})
            JobFile(study, fingerprint_of(typed)[:16]).write(job)
        if begin and not folder.has_record():
            usual = {"status": "finished", "updates": 100, "total_updates": 100, "versions": {}}
            usual |= dict.fromkeys(("data_fingerprint", "code_fingerprint", "commit"), "same")
            usual |= {"precision": "32-true", "tracker_id": f"{identity}{seed}{now}"}
            if recorded:
                usual |= {"origin": origin, "identity": identity, "launch": f"at{now}"}
            write_config(folder.config_file, config)
            folder.write_record(RunRecord(**usual | record))
            for name in sets:
                write_result(folder.result_file(name), invented(name, images, 0, (identity, seed)))
    return folders


def refuse(study, cause, **overrides):
    """Record a job whose config cannot be composed."""
    origin = Origin(choices={}, overrides=overrides, swept=[*overrides], launched_at=next(_clock))
    file = JobFile(study, fingerprint_of(overrides)[:16])
    file.write(JobRecord(launch="gone", number=0, origin=origin, refusal=cause))
    return file
