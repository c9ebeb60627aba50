"""A run's training split under its policy, as training, previews and statistics all see it."""

import math
from collections.abc import Collection, Sized
from functools import cached_property

from sodlab.augment import FixedComposites, Policy
from sodlab.augment.composite.cache import Cache
from sodlab.augment.composite.compositor import Compositor, FixedSample
from sodlab.augment.samples import AugmentedSamples, training_list
from sodlab.config.assembly import component
from sodlab.config.settings import Settings
from sodlab.console import log
from sodlab.data.sets import Inventory
from sodlab.engine.inventories import RunData
from sodlab.engine.overlap import split_samples
from sodlab.errors import SodlabError
from sodlab.runs.record import Holdout


class TrainingSplit:
    """Building one checks the policy, and leaves its cache alone until a composite is needed.

    Attributes:
        originals: The samples that are trained on, from which alone composites are made.
        validation: The rest of the set.
        filter: The policy's composites, if it drops some of them.
    """

    def __init__(self, settings: Settings, training_set: Inventory, holdout: Holdout) -> None:
        self.settings, self.holdout = settings, holdout
        self.fingerprint = training_set.fingerprint
        self.policy: Policy = component(settings, "augment").build()
        self.originals, self.validation = split_samples(
            training_set.samples, settings.val_fraction, holdout
        )
        if not self.originals:
            raise SodlabError(
                f"val_fraction={settings.val_fraction} leaves none of the {len(self.validation)} "
                "images to train on. Add images, or set val_fraction=0 checkpoint=last."
            )
        mix = self.policy.composites
        self.filter = mix if isinstance(mix, FixedComposites) and mix.drop else None

    @classmethod
    def planned(cls, settings: Settings, data: RunData | None = None) -> "TrainingSplit":
        """Return the split of a run that would begin now, from `data` if that is at hand."""
        # Only test sets whose photographs are dropped have a say in it.
        data = data or RunData(settings, with_test_sets=settings.overlap == "drop")
        return cls(settings, data.training_set, data.holdout)

    @cached_property
    def compositor(self) -> Compositor | None:
        """What makes the policy's composites. The first use builds their cache, or waits for it."""
        if not (mix := self.policy.composites):
            return None
        root = self.settings.cache_folder
        cache = Cache.prepare(self.originals, self.fingerprint, mix.method, mix.inpainter, root)
        return Compositor(mix.method, cache)

    def fixed_composites(self) -> list[FixedSample]:
        """Return the composites that the policy adds before it drops any, named as their source."""
        mix = self.policy.composites
        if not (isinstance(mix, FixedComposites) and (compositor := self.compositor)):
            return []
        names = [sample.name for sample in self.originals]
        return [FixedSample(names[one], compositor, one, mix.seed) for one in compositor.sources]

    def augmented(self, dropped: Collection[str] = ()) -> AugmentedSamples:
        """Return what the run trains on, less the fixed composites of the images `dropped`."""
        settings, dropped = self.settings, set(dropped)
        sources = self.compositor.sources if self.compositor else ()
        kept = [source for source in sources if self.originals[source].name not in dropped]
        entries = training_list(self.policy, len(self.originals), kept)
        size = self._epoch_size(entries)
        samples = AugmentedSamples(
            self.originals,
            entries,
            self.policy,
            self.compositor,
            settings.image_size,
            settings.crop_size,
            settings.seed,
            epochs=math.ceil(self.total_updates(size) / self.epoch_updates(size)),
            epoch_size=size,
        )
        if settings.group_by_size:
            samples.group_by_size(settings.batch_size)
        return samples

    def to_show(self, epoch: int) -> AugmentedSamples:
        """Return what the run trains on, for a look at one epoch. No judge is trained for it."""
        samples = self.augmented()
        if epoch >= samples.epochs:
            raise SodlabError(
                f"--epoch is {epoch}, but the run has only the epochs 0 to {samples.epochs - 1}."
            )
        if self.filter:
            log("This shows the composites before any is dropped.")
        return samples

    def longest_epoch(self) -> int:
        """Count an epoch's samples if every image gives a composite. This needs no cache."""
        count = len(self.originals)
        return self._epoch_size(training_list(self.policy, count, range(count)))

    def epoch_updates(self, samples: int) -> int:
        """Count the updates in an epoch of so many samples."""
        batches = math.ceil(samples / self.settings.batch_size)
        return math.ceil(batches / self.settings.trainer.accumulate_grad_batches)

    def total_updates(self, samples: int) -> int:
        """Count the updates of a run with so many samples an epoch."""
        settings = self.settings
        return settings.max_updates or self.epoch_updates(samples) * (settings.epochs or 0)

    def _epoch_size(self, entries: Sized) -> int:
        return len(entries if self.settings.epoch_size == "list" else self.originals)
