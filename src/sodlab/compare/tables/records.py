"""A comparison's numbers as programs read them: unrounded, with one observation in a row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from sodlab.compare.caveats import Caveat
from sodlab.compare.design import Contrast
from sodlab.compare.statistics.analysis import POOLED, Analysis
from sodlab.compare.statistics.groups import Gain, SizeScores, Trait
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.statistics.ranking import MEASURES
from sodlab.compare.statistics.robustness import Drops
from sodlab.compare.study import SeedScores
from sodlab.compare.tables.details import best_of
from sodlab.runs.tables import Cell

Record = dict[str, Cell]


class _Row(NamedTuple):
    """The `cells` before a row's caveats and those `after`, and the `labels` that it depends on."""

    cells: Record
    labels: Sequence[str]
    after: Mapping[str, Cell] = {}


def records_of(
    analysis: Analysis,
    gains: Mapping[Trait, Sequence[Gain]],
    by_size: Sequence[SizeScores],
    drops: Drops,
    caveats: Sequence[Caveat],
) -> dict[str, list[Record]]:
    """Return the rows of each table that has any, by its name. Each has its caveats."""

    def with_caveats(row: _Row) -> Record:
        cells, sets = row.cells, analysis.ranked_sets
        if "score" in cells:
            sets = analysis.sets_in(str(cells.get("test_set", POOLED)))
            sets = analysis.study.sets_showing(str(cells["score"]), sets)
        texts = [
            caveat.text
            for caveat in caveats
            if caveat.bears_on_sets(sets) and (not caveat.labels or caveat.singles_out(row.labels))
        ]
        return {**cells, "caveats": " ".join(texts), **row.after}

    tables: dict[str, Iterable[_Row]] = {
        "verdicts": _verdicts(analysis),
        "scores": _scores(analysis),
        "differences": _differences(analysis),
        "ranking": _ranking(analysis),
        "gains": _gains(analysis, gains),
        "sizes": _sizes(by_size),
        "robustness": _robustness(analysis, drops),
    }
    rows = {name: list(map(with_caveats, table)) for name, table in tables.items()}
    return {name: own for name, own in rows.items() if own}


def _verdicts(analysis: Analysis) -> Iterator[_Row]:
    for contrast, verdict in analysis.verdicts.items():
        row = _difference(analysis, {"score": analysis.primary}, contrast, verdict.difference)
        cells: Record = {
            "verdict": verdict.word,
            "remark": verdict.remark,
            "seeds_needed": verdict.seeds_needed,
        }
        after: Record = {
            "p_value": None if verdict.word == "no verdict" else verdict.difference.p_value,
            "images_won": verdict.won,
            "images_lost": verdict.lost,
            "detectable": verdict.detectable,
        }
        yield _Row(row.cells | cells, row.labels, {**row.after, **after})


def _scores(analysis: Analysis) -> Iterator[_Row]:
    for score, column in product(analysis.scores, analysis.columns):
        best = best_of(analysis.rival_scores(score, column), score)
        for label, variant in analysis.seed_scores(score, column).items():
            cells: Record = {"score": score, "test_set": column, **_mean(label, variant)}
            after = {"block": analysis.design.block_of[label]}
            yield _Row(cells | {"best": int(label in best)}, [label], after)


def _differences(analysis: Analysis) -> Iterator[_Row]:
    for score, column in product(analysis.scores, analysis.columns):
        for contrast, difference in analysis.differences(score, column).items():
            yield _difference(analysis, {"score": score, "test_set": column}, contrast, difference)


def _ranking(analysis: Analysis) -> Iterator[_Row]:
    for label, rank in analysis.ranks.items():
        by_seed = rank.by_seed.tolist() if len(rank.by_seed) > 1 else []
        cells: Record = {
            "variant": label,
            "average": rank.average,
            "best_seed": min(by_seed, default=None),
            "worst_seed": max(by_seed, default=None),
            **dict(zip(MEASURES, rank.by_measure.tolist(), strict=True)),
        }
        yield _Row(cells, [label])


def _gains(analysis: Analysis, gains: Mapping[Trait, Sequence[Gain]]) -> Iterator[_Row]:
    for trait, groups in gains.items():
        for low, high, images, differences in groups:
            cells: Record = {"score": analysis.image_score, "trait": trait}
            cells |= {"from": low, "to": high, "images": images}
            for contrast, difference in differences.items():
                yield _difference(analysis, cells, contrast, difference)


def _sizes(by_size: Sequence[SizeScores]) -> Iterator[_Row]:
    for size, score, images, variants in by_size:
        for label, variant in variants.items():
            cells: Record = {"score": score, "size": size, "images": images}
            yield _Row(cells | _mean(label, variant), [label])


def _robustness(analysis: Analysis, drops: Drops) -> Iterator[_Row]:
    for (name, kind, severity), variants in drops.items():
        for label, (clean, drop) in variants.items():
            cells: Record = {
                "score": analysis.primary,
                "test_set": name,
                "corruption": kind,
                "severity": severity,
                "variant": label,
                "n": len(drop.seeds) or None,
                "clean": clean.mean,
                "drop": drop.mean,
                "deviation": drop.deviation,
            }
            yield _Row(cells, [label])


def _mean(label: str, variant: SeedScores) -> Record:
    count = len(variant.seeds) or None
    return {"variant": label, "n": count, "mean": variant.mean, "deviation": variant.deviation}


def _difference(
    analysis: Analysis, before: Record, contrast: Contrast, difference: Difference
) -> _Row:
    low, high = difference.interval or (None, None)
    baseline = contrast.baselines[0]
    cells: Record = {
        "variant": contrast.name,
        "baseline": analysis.design.treatments[baseline] if contrast.is_across_blocks else baseline,
        "difference": difference.estimate,
        "low": low,
        "high": high,
        "degrees_of_freedom": difference.freedom,
        "covers": difference.basis,
    }
    return _Row(before | cells, contrast.labels, {"block": contrast.block})
