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
from sodlab.metrics.names import select_scores

# Those of the IDA paper's Table I, and then what else a paper's table has.
_DEFAULT_SCORES = ("s_measure", "f_star", "precision_star", "recall_star", "mae", "max_f")
_PAPER_SCORES = ("s_measure", "max_f", "mae")


@dataclass(frozen=True)
class Request:
    """The options of `sodlab compare`. `docs/comparing.md` explains each."""

    baseline: str | None = None
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    primary: str = "s_measure"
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
        select_scores([self.primary, *self.scores])
        for name in self.columns:
            if name not in COSTS:
                raise SodlabError(f"--columns has no column '{name}'. {suggest(name, COSTS)}")

    @property
    def all_scores(self) -> Sequence[str]:
        """The scores of the full tables and the CSV files."""
        return select_scores([self.primary, *(self.scores or _DEFAULT_SCORES)])

    def layout(self, quotes: Sequence[Quote]) -> Layout:
        """Return the look of a paper's tables. Their scores keep the order that was asked for."""
        scores = list(dict.fromkeys(self.scores or _PAPER_SCORES))
        # It is what many papers call max F, and their rows would otherwise have no F at all.
        if not self.scores and any(quote.score == "f_star" for quote in quotes):
            scores.insert(scores.index("max_f") + 1, "f_star")
        scores = scores if self.primary in scores else [self.primary, *scores]
        return Layout(scores, self.digits, self.deviations, self.significance, self.columns)
