"""Building caches and fetching weights ahead of a sweep, and writing composites out as a set."""

import os
from collections.abc import Sequence
from pathlib import Path

from sodlab.augment import FixedComposites
from sodlab.augment.composite.compositor import CacheCompositor
from sodlab.augment.composite.export import FOLDERS, write_composites
from sodlab.config.assembly import component
from sodlab.config.settings import Settings
from sodlab.console import show
from sodlab.engine.data import planned_datamodule
from sodlab.engine.policy_context import PolicyContext
from sodlab.errors import SodlabError
from sodlab.training.datamodule import SaliencyDataModule

_CACHE_KEYS = {
    *("dataset", "train_fraction", "val_set", "val_fraction"),
    *("augment", "image_size", "working_size"),
}


def prepare_jobs(jobs: Sequence[Settings], out: Path | None) -> None:
    """Build every job's cache, write the composites to `out`, and fetch the backbones' weights."""
    if out:
        _check_export(jobs, out)
    with_caches = {
        repr((job.model_dump(include=_CACHE_KEYS), job.cache_folder, _dropped_for(job))): job
        for job in jobs
        if "inpainter" in (job.augment.get("composites") or ())
    }
    for job in with_caches.values():
        datamodule = planned_datamodule(job)
        assert datamodule.compositor
        show(f"{datamodule.policy.name}: {len(datamodule.compositor.sources)} objects are ready.")
        if out:
            _export(job, datamodule, out)
    if not with_caches:
        show("No policy inpaints, so there is no cache to build.")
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
    if taken := [kind for kind in FOLDERS if os.path.lexists(out / kind)]:
        raise SodlabError(f"{out / taken[0]} exists already. Remove it, or change --out.")


def _export(settings: Settings, datamodule: SaliencyDataModule, out: Path) -> None:
    composites, compositor = datamodule.policy.composites, datamodule.compositor
    assert isinstance(composites, FixedComposites)
    assert isinstance(compositor, CacheCompositor)
    context = PolicyContext(
        settings, datamodule.training_set, datamodule.val_set, datamodule.holdout
    )
    kept = set(composites.select(datamodule.train_split, compositor, context))
    samples = composites.as_samples(datamodule.train_split, compositor)
    samples = [sample for sample in samples if sample.source in kept]
    if not samples:
        raise SodlabError("There is no composite to write. Check the masks of the training set.")
    # So that the files can lie among the originals.
    write_composites(samples, out, f"_{type(composites.method).__name__.lower()}.png")
    show(f"Composites written to {out / 'images'} and {out / 'masks'}: {len(samples)}.")
