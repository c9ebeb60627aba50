"""A run before it has a folder: its settings, with its code, data and hardware checked."""

from contextlib import AbstractContextManager

from sodlab.augment.no_op_steps import refuse_no_op_steps
from sodlab.config.assembly import component, stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.settings import Settings
from sodlab.config.staleness import package_digests
from sodlab.config.user_code import user_code
from sodlab.engine.data import RunData, planned_datamodule
from sodlab.engine.trained import checkpoint_at
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.training import Tracker
from sodlab.training.hardware import check_devices, choose_device
from sodlab.training.loggers.tracker import TrackedRun, guarded


class Run:
    """What a job is to train. Building one refuses a bad config or set, and leaves no run folder.

    Args:
        settings: The run's settings.
        launch: Names the command.
        is_prerequisite: Whether another run's policy has asked for it.

    Attributes:
        config: The settings as the run folder keeps them.
        code: The digest of each class of the user's.
        packages: The digest of each package that has such a class.
        initial_weights: The checkpoint that `init_from` leads to.
        data: The checked sets.
        config_hash: The `identity_hash`.
        planned_updates: Its length, as far as that is known without the policy's cache.
    """

    def __init__(
        self, settings: Settings, launch: str | None = None, *, is_prerequisite: bool = False
    ) -> None:
        self.settings, self.launch, self.is_prerequisite = settings, launch, is_prerequisite
        self.config = stored_config(settings)
        # At once, as the user's classes have just been imported, and the checks take a while.
        self.code = user_code(self.config)
        self.packages = package_digests(self.code)
        self.initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        self._tracker: Tracker = component(settings, "logger").build()
        self.data = RunData(settings)
        self.device = choose_device(settings.trainer.accelerator)
        check_devices(settings.trainer.devices, settings.trainer.sync_batchnorm, self.device)

        datamodule, devices = planned_datamodule(settings, self.data), settings.trainer.devices
        if 0 < len(datamodule.val_split) < devices:
            raise SodlabError(
                f"{devices} devices cannot share {len(datamodule.val_split)} validation images. "
                "Raise val_fraction, or lower trainer.devices."
            )
        self._steps, self.planned_updates = datamodule.policy.steps, datamodule.planned_updates
        fingerprint = self.data.training_set.fingerprint
        self.config_hash = identity_hash(settings, fingerprint, self.initial_weights)

    def refuse_unfair_start(self) -> None:
        """Refuse no-op steps and test photographs in training, which stop only a new run."""
        refuse_no_op_steps(self._steps, self.settings.image_size, self.settings.crop_size)
        self.data.overlap.refuse(self.settings, self.data.test_sets)

    def logger(self, folder: RunFolder) -> AbstractContextManager[Tracker]:
        """Start the configured tracker for the block. Its errors never cost the run."""
        study, seed, path = self.settings.study, self.settings.seed, folder.path
        run_id = folder.record().tracker_id
        run = TrackedRun(run_id, study, path.parent.name, seed, self.config, path)
        return guarded(self._tracker, run)
