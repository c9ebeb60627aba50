"""IDA's filter, which drops the composites that a trained model, the judge, finds hardest."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sodlab.augment.context import RunContext
from sodlab.console import log
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.data.sets import Sample


class FilterRecord(BaseModel):
    """The content of a run's `dropped.json`.

    Attributes:
        judge_sha256: Of the checkpoint that scored the composites.
        dropped: Each dropped composite's F, the lowest first, by the name of its object's image.
    """

    judge_sha256: str
    dropped: dict[str, float]


def hardest(
    composites: Sequence[Sample], share: float, judge: Path | str, context: RunContext
) -> set[str]:
    """Return the names of the `share` of the composites that have the lowest F under the judge.

    A run decides once, so that neither other hardware nor a judge trained anew moves a resume.
    """

    def decide() -> FilterRecord:
        checkpoint, scores = context.score(judge, composites, "fixed_f", protocol="ida")
        named = zip((composite.name for composite in composites), scores, strict=True)
        worst = sorted(named, key=lambda pair: pair[1])[: round(share * len(scores))]
        log(f"Dropping {len(worst)} of {len(scores)} composites, by their F under {checkpoint}.")
        return FilterRecord(judge_sha256=file_fingerprint(checkpoint), dropped=dict(worst))

    return set(context.decide_once("dropped.json", FilterRecord, decide).dropped)
