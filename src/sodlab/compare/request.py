"""What a user asks of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sodlab.compare.figures.examples import GridRequest
from sodlab.compare.finding.costs import COSTS
from sodlab.compare.finding.quoted import Quote
from sodlab.compare.statistics.ranking import Pooling
from sodlab.compare.tables.layout import Layout
from sodlab.errors import SodlabError, suggest
from sodlab.metrics.names import KNOWN_SCORES, ScoreFamily, family_of, select_scores, split_scores


@dataclass(frozen=True)
class Request:
    """The options of `sodlab compare`. `docs/comparing.md` explains each."""

    baseline: str | None = None
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    primary: str | None = None
    scores: Sequence[str] = ()
    sets: Sequence[str] = ()
    pooling: Pooling = "pixels"
    quoted: Sequence[str] = ()
    names: Sequence[str] = ()
    names_file: Path | None = None
    digits: int = 3
    deviations: bool = False
    significance: bool = True
    columns: Sequence[str] = ()
    examples: GridRequest = field(default_factory=GridRequest)
    out: Path | None = None
    wandb_project: str | None = None

    def __post_init__(self) -> None:
        if family := self.family:
            select_scores(self._named, family.known)
        for name in self.columns:
            if name not in COSTS:
                raise SodlabError(f"--columns has no column '{name}'. {suggest(name, COSTS)}")

    @property
    def family(self) -> ScoreFamily | None:
        """That of the scores which are named, if any is."""
        return family_of(self._named[:1]) if self._named else None

    def all_scores(self, family: ScoreFamily) -> Sequence[str]:
        """Return the scores of the full tables and the CSV files, with the primary one first."""
        primary = self.primary or family.primary
        return select_scores([primary, *(self._chosen(family) or family.tables)], KNOWN_SCORES)

    def layout(self, family: ScoreFamily, quotes: Sequence[Quote]) -> Layout:
        """Return the look of a paper's tables. Their scores keep the order that was asked for."""
        scores = list(dict.fromkeys(self._chosen(family) or family.paper))
        # It is what many papers call max F, and their rows would otherwise have no F at all.
        if (
            not self.scores
            and "max_f" in scores
            and any(quote.score == "f_star" for quote in quotes)
        ):
            scores.insert(scores.index("max_f") + 1, "f_star")
        primary = self.primary or family.primary
        scores = scores if primary in scores else [primary, *scores]
        return Layout(scores, self.digits, self.deviations, self.significance, self.columns)

    @property
    def _named(self) -> list[str]:
        primary = [] if self.primary is None else [self.primary]
        return primary + split_scores(" ".join(self.scores), every=())

    def _chosen(self, family: ScoreFamily) -> list[str]:
        return split_scores(" ".join(self.scores), family.scores)
