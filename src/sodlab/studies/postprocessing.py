"""Labelling post-processed results, so that none is taken for a plain one or for another."""

from collections import Counter
from collections.abc import Iterable

from sodlab.runs.results import PostProcessing, Result
from sodlab.studies.labels import printable
from sodlab.studies.listing import Listing

_DIGEST_LENGTH = 6


class PostProcessingLabels:
    """Gives each post-processing of some results a label of its own, such as `flip+crf`.

    A label gets its digest, as in `mine#3fa1c2`, where it would fit two: after an edit to a step's
    code or file, or where `A+B` is also the label of a variant.

    Args:
        labelled: Each result, after the label of its variant.
        taken: The labels of any further variants.
    """

    def __init__(self, labelled: Iterable[tuple[str, Result]], taken: Iterable[str] = ()) -> None:
        records: dict[str, PostProcessing] = {}
        joined = {(label, "") for label in taken}
        for label, result in labelled:
            joined.add((label, ""))
            if record := result.postprocess:
                records[record.name] = record
                joined.add((f"{label}+{record.label}", record.name))
        uses = Counter(text for text, _ in joined)
        own_uses = Counter(record.label for record in records.values())
        clashing = {name for text, name in joined if uses[text] > 1}
        self._labels = {
            name: printable(record.label)
            + f"#{printable(record.digest[:_DIGEST_LENGTH])}"
            * (name in clashing or own_uses[record.label] > 1)
            for name, record in records.items()
        }

    @classmethod
    def of(cls, listing: Listing) -> "PostProcessingLabels":
        """Label those of a study's runs."""
        runs = ((entry.label, entry.run) for entry in listing.entries if entry.run)
        return cls((label, own.result) for label, run in runs for own in run.results)

    @property
    def every(self) -> list[str]:
        return sorted(self._labels.values())

    def __call__(self, result: Result) -> str:
        """Return the label of a result's post-processing, which is empty for a plain result."""
        return self._labels[result.postprocess.name] if result.postprocess else ""


def with_postprocessing(label: str, postprocess: str) -> str:
    """Return a label such as `hflip+crf`. That of a plain result stays as it is."""
    return f"{label}+{postprocess}" if postprocess else label
