"""A comparison's numbers as programs read them: unrounded, with one observation in a row."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

from sodlab.compare.caveats import Caveat
from sodlab.compare.statistics.analysis import POOLED, Analysis, Trait
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.statistics.ranking import MEASURES
from sodlab.compare.tables.sheets import best_of
from sodlab.runs.tables import Cell

Record = dict[str, Cell]


def records_of(analysis: Analysis, caveats: Sequence[Caveat]) -> dict[str, list[Record]]:
    """Return the rows of each table that has any, by its name. Each ends in its caveats."""

    def with_caveats(row: Record) -> Record:
        sets = analysis.ranked_sets
        if "score" in row:
            sets = analysis.sets_in(str(row.get("test_set", POOLED)))
            sets = analysis.study.sets_showing(str(row["score"]), sets)
        sides = [str(row[side]) for side in ("variant", "baseline") if side in row]
        texts = [
            caveat.text
            for caveat in caveats
            if caveat.bears_on_sets(sets) and (not caveat.labels or caveat.singles_out(sides))
        ]
        return row | {"caveats": " ".join(texts)}

    tables = {
        "verdicts": _verdicts,
        "scores": _scores,
        "differences": _differences,
        "ranking": _ranking,
        "gains": _gains,
    }
    rows = {name: list(map(with_caveats, table(analysis))) for name, table in tables.items()}
    return {name: own for name, own in rows.items() if own}


def _verdicts(analysis: Analysis) -> Iterator[Record]:
    for label, verdict in analysis.verdicts.items():
        yield {
            "score": analysis.primary,
            **_difference(analysis, label, verdict.difference),
            "verdict": verdict.word,
            "remark": verdict.remark,
            "seeds_needed": verdict.seeds_needed,
        }


def _scores(analysis: Analysis) -> Iterator[Record]:
    for score, column in product(analysis.scores, analysis.columns):
        variants = analysis.seed_scores(score, column)
        best = best_of(analysis.rival_scores(score, column), score)
        for label, variant in variants.items():
            yield {
                "score": score,
                "test_set": column,
                "variant": label,
                "n": len(variant.scores) if variant.has_seeds else None,
                "mean": variant.mean,
                "deviation": variant.deviation,
                "best": int(label in best),
            }


def _differences(analysis: Analysis) -> Iterator[Record]:
    for score, column in product(analysis.scores, analysis.columns):
        for label, difference in analysis.differences(score, column).items():
            yield {"score": score, "test_set": column, **_difference(analysis, label, difference)}


def _ranking(analysis: Analysis) -> Iterator[Record]:
    for label, rank in analysis.ranks.items():
        by_seed = rank.by_seed.tolist() if len(rank.by_seed) > 1 else []
        yield {
            "variant": label,
            "average": rank.average,
            "best_seed": min(by_seed, default=None),
            "worst_seed": max(by_seed, default=None),
            **dict(zip(MEASURES, rank.by_measure.tolist(), strict=True)),
        }


def _gains(analysis: Analysis) -> Iterator[Record]:
    for trait in get_args(Trait):
        for gain in analysis.gains(trait):
            for label, difference in gain.differences.items():
                yield {
                    "score": analysis.image_score,
                    "trait": trait,
                    "from": float(gain.low),
                    "to": float(gain.high),
                    "images": gain.images,
                    **_difference(analysis, label, difference),
                }


def _difference(analysis: Analysis, label: str, difference: Difference) -> Record:
    low, high = difference.interval or (None, None)
    return {
        "variant": label,
        "baseline": analysis.baseline,
        "difference": difference.estimate,
        "low": low,
        "high": high,
        "degrees_of_freedom": difference.freedom,
        "covers": difference.basis,
    }
