"""What `run.json` says of a run. `docs/runs.md` explains each field."""

from typing import Any, Literal

from pydantic import BaseModel

from sodlab.runs.override_values import as_number

Which = Literal["best", "last"]
"""One of a run's two checkpoints."""


class Holdout(BaseModel, frozen=True):
    """How a run departs from the plain split of its training set, with images by name.

    Attributes:
        dropped: Photographs of test sets or of the `val_set`, which training leaves out.
        kept: How many photographs its training, `val_set` and test sets shared when it began.
        repeated: Held-out images that validation leaves out, as training has a copy of each.
        regrouped: The validation images, where copies had to be split as one.
        val_dropped: The images of the `val_set` that are left out as test photographs.
    """

    dropped: list[str] = []
    kept: int = 0
    repeated: list[str] = []
    regrouped: list[str] = []
    val_dropped: list[str] = []


class Origin(BaseModel, frozen=True):
    """The command line of the job that began a run.

    Attributes:
        choices: The option of each config group, such as `{"loss": "hybrid"}`.
        overrides: The value of each key that the job set, as typed and without a leading `+`.
        swept: The keys among them that had several values in its launch.
        launched_at: When that launch began, in seconds since 1970.
    """

    choices: dict[str, str]
    overrides: dict[str, str]
    swept: list[str]
    launched_at: float

    def columns(self) -> dict[str, str | float]:
        """Return the choices and swept values for a logger, whose names may hold no dots."""
        columns: dict[str, str | float] = {}
        for key in self.swept:
            text = self.overrides.get(key, "")
            number = as_number(text)
            columns[key.replace(".", "_")] = text if number is None else float(number)
        return columns | self.choices


class RunRecord(BaseModel):
    """Where a run stands, and what made it. A field with a default may be absent from the file."""

    status: Literal["running", "interrupted", "failed", "finished"]
    error: str | None = None
    updates: int
    total_updates: int
    stopped_by: str | None = None  # what ended a finished run before its total
    best: dict[str, float] = {}
    precision: str
    devices: int = 1
    identity: str | None = None  # the run's hash, which a folder loses when it is renamed
    seed: int | None = None
    launch: str | None = None  # the command that began the run
    resumed_by: str | None = None  # the one that resumed it last
    slurm_job: str | None = None  # the allocation in which it began
    origin: Origin | None = None
    started_at: float | None = None  # in seconds since 1970
    training_seconds: float | None = None  # that `updates` took, with their validations
    other_seconds: float | None = None  # of preparing and testing, in the last attempt
    parameters: int | None = None  # of the network
    tracker_id: str  # new for each attempt, and so the same only in a copy
    wandb_id: str | None = None  # the same, unless `WANDB_RUN_ID` chose another
    data_fingerprint: str
    val_fingerprint: str | None = None  # of the `val_set`
    holdout: Holdout | None = None
    working_size: int | None = None  # what that key came to, if it reduced any photograph
    weights: dict[Which, str] = {}  # the digests of a finished run's checkpoints
    imported_sha256: str | None = None  # of the file that `import-weights` made this run from
    results_version: int = 1
    user_code: dict[str, str] | None = None  # the digest of the code behind each user's class
    code_fingerprint: str  # of all of sodlab's source
    trusted_code: dict[str, str] = {}  # the same, for each package of the user's that it names
    commit: str | None
    versions: dict[str, str]

    @classmethod
    def without_training(cls, **known: Any) -> "RunRecord":
        """Return the record of a model that was imported, published or fitted."""
        finished = {"status": "finished", "updates": 0, "total_updates": 0, "precision": "32-true"}
        unknown = dict.fromkeys(["tracker_id", "data_fingerprint", "code_fingerprint"], "")
        return cls.model_validate(finished | unknown | {"commit": None, "versions": {}} | known)
