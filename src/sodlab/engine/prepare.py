"""Building caches and fetching weights ahead of a sweep, and writing composites out as a set."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from PIL import Image

from sodlab.atomic import confined, given_folder
from sodlab.augment import FixedComposites
from sodlab.augment.composite.compositor import FixedSample
from sodlab.config.assembly import component
from sodlab.config.settings import Settings
from sodlab.console import Progress, show
from sodlab.data.threads import map_in_threads
from sodlab.engine.filtering import judged
from sodlab.engine.training_split import TrainingSplit
from sodlab.errors import SodlabError

_KINDS = ("images", "masks")


def prepare_jobs(jobs: Sequence[Settings], out: Path | None) -> None:
    """Build every job's cache, write the composites to `out`, and fetch the backbones' weights."""
    if out:
        _check_export(jobs, out)
    with_composites = {
        repr((job.dataset, job.val_fraction, job.augment, job.cache_folder, _dropped_for(job))): job
        for job in jobs
        if job.augment.get("composites")
    }
    for job in with_composites.values():
        split = TrainingSplit.planned(job)
        assert split.compositor
        show(f"{split.policy.name}: {len(split.compositor.sources)} objects are ready.")
        if out:
            _export(split, out)
    if not with_composites:
        show("No policy makes composites, so there is no cache to build.")
    if not out:
        _fetch_weights(jobs)


def _dropped_for(job: Settings) -> object:
    return job.test_sets if job.overlap == "drop" else None


def _fetch_weights(jobs: Sequence[Settings]) -> None:
    for job in {repr(job.backbone): job for job in jobs if not job.init_from}.values():
        if job.backbone.get("pretrained", True):
            backbone = component(job, "backbone").build(image_size=job.image_size)
            show(f"{backbone.name}: the weights are ready.")


def _check_export(jobs: Sequence[Settings], out: Path) -> None:
    if len(jobs) > 1:
        raise SodlabError(
            f"--out takes the composites of one job, but these overrides give {len(jobs)}. "
            "Choose one value of each setting, as in augment=ida seed=0."
        )
    if not isinstance(component(jobs[0], "augment").build().composites, FixedComposites):
        raise SodlabError("--out needs a policy with fixed composites, such as augment=ida.")
    if taken := [kind for kind in _KINDS if os.path.lexists(out / kind)]:
        raise SodlabError(f"{out / taken[0]} exists already. Remove it, or change --out.")


def _export(split: TrainingSplit, out: Path) -> None:
    assert split.policy.composites
    dropped = judged(split, _refuse_training).dropped if split.filter else {}
    samples = [sample for sample in split.fixed_composites() if sample.name not in dropped]
    if not samples:
        raise SodlabError("There is no composite to write. Check the masks of the training set.")
    # So that the files can lie among the originals.
    suffix = f"_{type(split.policy.composites.method).__name__.lower()}.png"

    out.mkdir(parents=True, exist_ok=True)
    # Hidden until it is whole: another framework would train on half a set without a word.
    with given_folder(out), tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:

        def write(sample: FixedSample) -> None:
            for kind, pixels in zip(_KINDS, sample.composite()[:2], strict=True):
                file = confined(Path(scratch, kind, sample.name + suffix))
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(file, compress_level=3)

        with Progress("Writing composites", len(samples)) as progress:
            for _ in map_in_threads(write, samples):
                progress.advance()
        for kind in _KINDS:
            Path(scratch, kind).rename(out / kind)
    show(f"Composites written to {out / 'images'} and {out / 'masks'}: {len(samples)}.")


def _refuse_training(settings: Settings) -> NoReturn:
    raise SodlabError(
        f"This policy drops composites by the {settings.augment['name']} run with the same "
        "settings, which is not finished. Train it first, or set augment.composites.judge=RUN."
    )
