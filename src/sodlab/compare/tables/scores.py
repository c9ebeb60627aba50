"""The main table of a paper: a row per method, and a group of scores per test set."""

from collections.abc import Sequence
from dataclasses import replace

from sodlab.compare.checks import whole_size
from sodlab.compare.finding.quoted import Quote
from sodlab.compare.names import benchmark_called
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.tables.details import hidden_f_note
from sodlab.compare.tables.layout import Column, Layout
from sodlab.compare.tables.sheets import ABSENT, Block, Heading, Name, Note, Sheet

QUOTED = "†"


def scores_sheet(
    analysis: Analysis, layout: Layout, costs: Sequence[Column], quotes: Sequence[Quote]
) -> Sheet:
    """Return the table, with the quoted methods that have one of its scores on top."""
    study = analysis.study
    keys = [
        (name, score)
        for name in study.sets
        for score in layout.scores
        if study.sets_showing(score, [name])
    ]
    quotes = [quote for quote in quotes if (quote.test_set, quote.score) in keys]
    quoted = {(quote.test_set, quote.score) for quote in quotes}
    keys = [key for key in keys if key in quoted or analysis.seed_scores(key[1], key[0])]
    titles = {name: _title(analysis, name, beside_quotes=bool(quotes)) for name in study.sets}
    columns = [
        Column(titles[name], Heading(score), layout.marked_means(analysis, score, name))
        for name, score in keys
    ]
    caption = " ".join(
        filter(None, [f"Protocol: {study.protocol}.", hidden_f_note(analysis, layout.scores)])
    )
    sheet = layout.sheet(
        analysis, ("scores", "Scores"), caption, [*costs, *columns], list(study.sets)
    )
    if not quotes:
        return sheet

    sources = list(dict.fromkeys(quote.source for quote in quotes if quote.source))
    methods = list(dict.fromkeys(quote.method for quote in quotes))
    methods.sort(key=lambda method: analysis.display.place([method], len(analysis.display.names)))
    rows = []
    for method in methods:
        own = {(quote.test_set, quote.score): quote for quote in quotes if quote.method == method}
        numbers = sorted({sources.index(q.source) + 1 for q in own.values() if q.source})
        name = Name(analysis.display.name(method), mark=QUOTED + ",".join(map(str, numbers)))
        cells = (
            layout.of_score(key[1]).number(own[key].value) if key in own else ABSENT for key in keys
        )
        rows.append([name, *[ABSENT] * len(costs), *cells])
    text = "Quoted, and neither ranked nor tested. Their evaluation code may differ."
    if any(quote.score == "max_f" for quote in quotes):
        text += (
            " A paper's max F may be the peak of the mean F, or the F of mean precision and recall."
        )
    if subsets := [name for name in study.sets if titles[name] != analysis.display.test_set(name)]:
        names = ", ".join(map(analysis.display.test_set, subsets))
        text += f" On {names}, the other rows are not of the whole set, and do not compare."
    text += "".join(f" [{at}] {source.rstrip('.')}." for at, source in enumerate(sources, 1))
    return replace(
        sheet, blocks=[Block(rows), *sheet.blocks], notes=[*sheet.notes, Note(QUOTED, text)]
    )


def _title(analysis: Analysis, name: str, *, beside_quotes: bool) -> str:
    """Return a set's name, with its count if that is not the whole set's."""
    title, count = analysis.display.test_set(name), len(analysis.study.sets[name].names)
    whole = whole_size(analysis.study, name)
    # Saved maps and a user's own folders do not know how large the benchmark is.
    if beside_quotes and (benchmark := benchmark_called(title) or benchmark_called(name)):
        whole = benchmark.images if benchmark.images != count else whole
    if not whole:
        return title
    return (
        f"{title} ({count:,} of {whole:,})"
        if count < whole
        else f"{title} ({count:,}, not {whole:,})"
    )
