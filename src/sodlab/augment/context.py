"""The interface through which a policy stores decisions in its run, and scores samples."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import BaseModel

from sodlab.data.sets import Sample

Decision = TypeVar("Decision", bound=BaseModel)


class RunContext(Protocol):
    """What `Composites.select` may ask of its run: a stored decision, and a model's scores."""

    def decide_once(
        self, file_name: str, kind: type[Decision], decide: Callable[[], Decision]
    ) -> Decision:
        """Return what the run has stored under this name, after storing `decide()` if need be."""

    def score(
        self, model: Path | str, samples: Sequence[Sample], score: str, protocol: str
    ) -> tuple[Path, list[float]]:
        """Return a trained model's checkpoint, and its `score` on each sample.

        Args:
            model: A run folder or a checkpoint. Or a policy's key below `augment`, which stands
                for the run that differs only in having that policy, and is trained if need be.
            samples: What is scored.
            score: The name of a score that each image has.
            protocol: The name of the scoring rules.
        """
