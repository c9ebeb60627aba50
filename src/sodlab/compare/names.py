"""What a paper calls the test sets and the scores."""

import re
from functools import cache
from typing import NamedTuple

from sodlab.data.io.listing import casefolded
from sodlab.metrics.names import EXTRA_SCORES


class Benchmark(NamedTuple):
    """A test set's usual `name`, its number of `images`, and other `spellings` of the name."""

    name: str
    images: int
    spellings: tuple[str, ...] = ()


class Symbol(NamedTuple):
    """A score's `letter`, with its `lower` and `upper` index, and other `spellings` of its name."""

    letter: str
    lower: str = ""
    upper: str = ""
    spellings: tuple[str, ...] = ()


BENCHMARKS = (
    Benchmark("DUTS-TE", 5019, ("duts", "duts-test", "duts-t", "dut-te", "dut-test")),
    Benchmark("DUT-OMRON", 5168, ("omron", "dut-o", "duts-omron")),
    Benchmark("ECSSD", 1000),
    Benchmark("HKU-IS", 4447, ("hku",)),
    Benchmark("PASCAL-S", 850, ("pascal",)),
    Benchmark("THUR15K", 6232, ("thur", "thur15000")),
    Benchmark("SOC", 1200, ("soc-test", "soc-te")),
    Benchmark("SOD", 300),
    Benchmark("ASD", 1000, ("msra-1000", "msra1k")),
    Benchmark("HRSOD-TE", 400, ("hrsod", "hrsod-test", "te-hrsod")),
    Benchmark("UHRSD-TE", 988, ("uhrsd", "uhrsd-test", "te-uhrsd")),
    Benchmark("DIS-VD", 470, ("dis5k-vd",)),
    *(Benchmark(f"DIS-TE{part}", 500, (f"dis5k-te{part}",)) for part in range(1, 5)),
    Benchmark("NJU2K", 500, ("njud", "nju2000")),
    Benchmark("NLPR", 300),
    Benchmark("STERE", 1000, ("stereo1000",)),
    Benchmark("DES", 135, ("rgbd135",)),
    Benchmark("LFSD", 100),
    Benchmark("SSD", 80),
    Benchmark("SIP", 929),
    Benchmark("DUT-RGBD", 400, ("dutlf-depth",)),
    Benchmark("DAVIS 2016", 1376, ("davis16",)),
)
SYMBOLS = {
    "mae": Symbol("M"),
    "s_measure": Symbol("S", "α", spellings=("s", "sm", "sa", "structure measure")),
    "s_measure_foreground": Symbol("S", "α", "fg"),
    "weighted_f": Symbol("F", "β", "ω", ("wf", "wfm", "fw", "fbw", "fβw", "fwβ", "wfβ")),
    "adaptive_f": Symbol("F", "β", "adp", ("adpf", "adpfm", "fadp")),
    "mean_f": Symbol("F", "β", "mean", ("fmean", "meanfm", "avgf", "favg", "meanfβ")),
    "max_f": Symbol("F", "β", "max", ("fmax", "maxfm", "maxfβ")),
    "f_star": Symbol("F", "β", "*", ("f*",)),
    "precision_star": Symbol("P", upper="*"),
    "recall_star": Symbol("R", upper="*"),
    "adaptive_e": Symbol("E", "ξ", "adp", ("adpe", "adpem", "eadp")),
    "mean_e": Symbol("E", "ξ", "mean", ("emean", "meanem", "avge", "meaneξ")),
    "max_e": Symbol("E", "ξ", "max", ("emax", "maxem", "maxeξ")),
    "boundary_f": Symbol("F", "β", "b", ("relaxf",)),
    "fixed_f": Symbol("F", "β", "0.5"),
    "f_of_means": Symbol("F", "β", "PR"),
    "precision": Symbol("P"),
    "recall": Symbol("R"),
    "specificity": Symbol("TNR"),
    "iou": Symbol("IoU"),
    "dice": Symbol("Dice"),
    **{name: Symbol(name.upper()) for name in ("auc", "ap", "fpr", "fnr", "pwc", "ber")},
    "auc_judd": Symbol("AUC-J"),
    "shuffled_auc": Symbol("sAUC", spellings=("auc shuffled",)),
    "nss": Symbol("NSS"),
    "cc": Symbol("CC"),
    "sim": Symbol("SIM"),
    "kl": Symbol("KL", spellings=("kld", "kldiv")),
    "hce": Symbol("HCE", spellings=("hceγ", "hce gamma")),
    "msiou": Symbol("MSIoU"),
    "adaptive_msiou": Symbol("MSIoU", upper="adp", spellings=("adpmsiou",)),
    "mean_msiou": Symbol("MSIoU", upper="mean"),
    "max_msiou": Symbol("MSIoU", upper="max"),
}
SYMBOLS |= {
    f"si_{name}": Symbol(f"SI-{symbol.letter}", symbol.lower, symbol.upper)
    for name, symbol in SYMBOLS.items()
    if f"si_{name}" in EXTRA_SCORES
}

_DASHES = re.compile("[\u2010-\u2015\u2212]")
_GREEK = {"alpha": "α", "beta": "β", "xi": "ξ", "phi": "ξ", "φ": "ξ", "omega": "ω", "star": "*"}


def set_key(name: str) -> str:
    """Normalise a set's name: `DUTS-TE` equals `duts_te`, but `blur_1.5` is not `blur_15`."""
    return re.sub(r"(?<=\d)([-_ .]+)(?=\d)|[-_ .]", lambda m: "." if m[1] else "", casefolded(name))


@cache
def benchmark_called(name: str) -> Benchmark | None:
    """Return the benchmark that a name means, in any usual spelling."""
    key = set_key(_DASHES.sub("-", name))
    return next(
        (own for own in BENCHMARKS if key in map(set_key, (own.name, *own.spellings))), None
    )


@cache
def score_called(name: str) -> str | None:
    """Return the score that a name means: `max_f`, `maxF`, `max F-measure` or its symbol."""
    for score, symbol in SYMBOLS.items():
        letter, lower, upper, spellings = symbol
        names = (score, letter + lower + upper, letter + upper + lower, *spellings)
        if _score_key(name) in map(_score_key, names):
            return score
    return None


def _score_key(name: str) -> str:
    key = re.sub(
        r"(up|down)arrow|(?<=[sfe])\W?measure|[^\w*]|_", "", name.casefold().replace("_", " ")
    )
    return re.sub("|".join(_GREEK), lambda word: _GREEK[word[0]], key)
