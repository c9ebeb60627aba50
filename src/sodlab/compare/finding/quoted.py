"""Scores that are quoted from papers: the user's files, and the bundled `published.csv`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sodlab.compare.finding.set_names import sets_called
from sodlab.compare.names import BENCHMARKS, benchmark_called, score_called, set_key
from sodlab.data.io.spreadsheets import read_rows
from sodlab.errors import SodlabError, suggest
from sodlab.metrics.names import KNOWN_SCORES
from sodlab.studies.labels import printable

BUNDLED = "published"

_NUMBER = re.compile(r"\+?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?", re.IGNORECASE)
_NO_VALUE = ("", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "null")
_UNBOUNDED = ("nss", "kl")
_IN_PER_CENT = ("pwc",)


class Quote(NamedTuple):
    """A `method`'s `value` of a `score` on a `test_set`, with its `source` and `place`."""

    method: str
    test_set: str
    score: str
    value: float
    source: str
    place: str


def read_quotes(sources: Sequence[str]) -> list[Quote]:
    """Read files, `published`, or some of its methods, as in `published:BASNet,F3Net`."""
    quotes: list[Quote] = []
    for source in sources:
        name, _, methods = source.partition(":")
        if name != BUNDLED:
            quotes += _read(Path(source))
            continue
        bundled = list(_read(Path(__file__).with_name(f"{BUNDLED}.csv")))
        for method in methods.split(",") if methods else []:
            if not (own := [q for q in bundled if _method_key(q.method) == _method_key(method)]):
                advice = suggest(method, {quote.method for quote in bundled})
                raise SodlabError(f"No published scores of '{method}' are bundled. {advice}")
            quotes += own
        quotes += [] if methods else bundled
    # A method keeps its first spelling.
    names: dict[str, str] = {}
    return [q._replace(method=names.setdefault(q.method.casefold(), q.method)) for q in quotes]


def on_sets(
    quotes: Sequence[Quote], sets: Mapping[str, str], others: Collection[str]
) -> list[Quote]:
    """Return the quotes on the compared sets, under the study's names for them.

    Args:
        quotes: From `read_quotes`.
        sets: What each compared set is shown as.
        others: Sets that have results, but are not compared.
    """
    found: dict[tuple[str, str, str], Quote] = {}
    for quote in quotes:
        benchmark = benchmark_called(quote.test_set)
        meant = sets_called(quote.test_set, sets) or [
            name
            for name, shown in sets.items()
            if set_key(shown) == set_key(quote.test_set)
            or (benchmark and benchmark in map(benchmark_called, (name, shown)))
        ]
        if not (meant or benchmark or sets_called(quote.test_set, others)):
            advice = suggest(quote.test_set, {*sets.values(), *(b.name for b in BENCHMARKS)})
            raise SodlabError(f"{quote.place}: there is no test set '{quote.test_set}'. {advice}")
        for name in meant:
            first = found.setdefault(
                (quote.method, name, quote.score), quote._replace(test_set=name)
            )
            if first.value != quote.value:
                raise SodlabError(
                    f"{quote.place}: {quote.method} has {quote.score} {quote.value:g} on "
                    f"{quote.test_set}, but {first.value:g} in {first.place}. Keep one, or give "
                    "the two methods different names."
                )
    return list(found.values())


def _read(path: Path) -> Iterator[Quote]:
    if not path.exists():
        raise SodlabError(f"There is no {path}. Give --quoted a CSV file, or '{BUNDLED}'.")
    for line, row in read_rows(path, ["method", "set", "score", "value"], ["source"]):
        place = f"{path}, line {line}"
        if empty := [column for column in ("method", "set", "score") if not row[column]]:
            raise SodlabError(
                f"{place}: the {empty[0]} is missing. Fill it in, or remove the line."
            )
        if not (score := score_called(row["score"])):
            advice = suggest(row["score"].casefold(), KNOWN_SCORES)
            raise SodlabError(f"{place}: there is no score '{row['score']}'. {advice}")
        if row["value"] in ("0", "1") and row["source"].isdigit():
            raise SodlabError(
                f"{place}: the value {row['value']},{row['source']} is split at its comma. Write "
                "it with a point, or in double quotes."
            )
        if row["value"].casefold() not in _NO_VALUE:
            value, source = _value(row["value"], score, place), printable(row["source"])
            yield Quote(printable(row["method"]), row["set"], score, value, source, place)


def _value(text: str, score: str, place: str) -> float:
    if score == "hce":
        return _clicks(text, place)
    if not _NUMBER.fullmatch(digits := text.removesuffix("%").strip()):
        raise SodlabError(f"{place}: '{text}' is no score. Write a number, such as 0.866.")
    value, most = (
        float(digits.replace(",", ".")),
        100 if score.removeprefix("si_") in _IN_PER_CENT else 1,
    )
    if text.endswith("%"):
        value = round(value * most / 100, 12)
    if value > most and score not in _UNBOUNDED:
        raise SodlabError(
            f"{place}: {score} is {text}, but lies between 0 and {most}. For 86.6 per cent, write "
            "0.866 or 86.6%."
        )
    return value


def _clicks(text: str, place: str) -> float:
    # In 1,016 the comma may divide thousands or decimals.
    if not _NUMBER.fullmatch(text) or re.search(r",\d{3}$", text):
        raise SodlabError(f"{place}: '{text}' is no clear hce. Write it as in 1016 or 1016.4.")
    return float(text.replace(",", "."))


def _method_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("²", "2"))
