"""Which variant is set against which: a study's blocks, and the baseline of each.

A block holds the variants that agree in some factors, such as the network. What tells them apart
within it, such as the policy, is their treatment.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sodlab.compare.study import Study, View
from sodlab.errors import SodlabError, some_of, suggest
from sodlab.runs.override_values import comparable
from sodlab.runs.results import NO_POSTPROCESSING
from sodlab.studies.columns import COMPONENTS

POLICY = "augment"
NO_BLOCKS = "none"
_POSTPROCESS = "postprocess"
AGAINST_PLAIN = f"{_POSTPROCESS}={NO_POSTPROCESSING}"
_DEFAULT_BASELINE = f"{POLICY}=none"

Factors = Mapping[str, Mapping[str, str]]
"""By label, the value of each factor that a variant of runs has."""


class Contrast(NamedTuple):
    """A variant against its baseline, or the mean of that over several blocks.

    Attributes:
        name: The variant's label. Across blocks, the treatment.
        block: The block's name, or words such as `all blocks`. Empty in a study without blocks.
        variants: A label for each block.
        baselines: Their baselines' labels.
    """

    name: str
    block: str
    variants: tuple[str, ...]
    baselines: tuple[str, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.variants + self.baselines

    @property
    def is_across_blocks(self) -> bool:
        return len(self.variants) > 1


@dataclass(frozen=True)
class Design:
    """A study's variants in blocks.

    Attributes:
        factors: Those that vary among the compared variants.
        by: The factors that make the blocks.
        blocks: The labels in each block. The block "" has those that belong to none, which in a
            study without blocks are all.
        baselines: The label of each block's baseline, where it has exactly one.
        rivals: The variants that are judged and ranked: those in the baseline's `view`. A run's
            other checkpoint or post-processing is no further run, so it must not move the verdicts
            on the first. Only where post-processing is a factor do all its values take part.
        view: The baseline's checkpoint and post-processing.
        suffixes: By label, the part of its view that is no factor, as in `+crf@last`.
    """

    factors: Factors
    by: Sequence[str]
    blocks: dict[str, list[str]]
    baselines: dict[str, str]
    rivals: list[str]
    view: View = field(default_factory=View)
    suffixes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def block_of(self) -> dict[str, str]:
        return {label: block for block, labels in self.blocks.items() for label in labels}

    @cached_property
    def treatments(self) -> dict[str, str]:
        """What each variant is called within its block."""
        names = {label: label for label in self.block_of}
        for block in filter(None, self.blocks):
            own = {
                label: _treatment(label, self.factors, self.by, self.suffixes)
                for label in self.blocks[block]
            }
            uses = Counter(own.values())
            names |= {label: name for label, name in own.items() if name and uses[name] == 1}
        return names

    @property
    def baseline(self) -> str | None:
        """What the baselines are called, if there is any."""
        names = dict.fromkeys(self.treatments[label] for label in self.baselines.values())
        return ", ".join(names) or None

    def baseline_of(self, label: str) -> str | None:
        return self.baselines.get(self.block_of[label])

    def words(self, label: str, keys: Sequence[str]) -> list[str]:
        """Return a word for each of these factors that a variant has."""
        return _words(label, self.factors, keys)

    def treatment_words(self, label: str) -> list[str]:
        return self.words(label, [key for key in self.factors.get(label, {}) if key not in self.by])

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Each rival against its block's baseline, and then each treatment across the blocks."""
        within = [
            Contrast(label, block, (label,), (baseline,))
            for block, baseline in self.baselines.items()
            for label in self.blocks[block]
            if label != baseline and label in self.rivals
        ]
        alike = defaultdict(list)
        for contrast in within:
            alike[self.treatments[contrast.name]].append(contrast)
        count = len(self.blocks.keys() - {""})
        across = [
            Contrast(
                treatment,
                "all blocks" if len(own) == count else f"{len(own)} of {count} blocks",
                tuple(contrast.name for contrast in own),
                tuple(contrast.baselines[0] for contrast in own),
            )
            for treatment, own in alike.items()
            if len(own) > 1
        ]
        return within + across


def design_of(
    study: Study,
    factors: Factors,
    baseline: str | None,
    by: Sequence[str] = (),
    default_baseline: str | None = None,
) -> Design:
    """Divide a study into blocks, and find their baselines.

    Args:
        study: The results.
        factors: The factors of its variants.
        baseline: A value such as `hflip`, or a whole label, which then serves for all variants.
        by: The factors that make the blocks. By default, all but the one of the baseline's value.
        default_baseline: The label to take in a study without blocks, if no `baseline` is given.
    """
    labels = list(study.results)
    factors = {label: factors[label] for label in labels if label in factors}
    views = {label: study.stored(label)[0].view for label in labels if study.seeds(label)}
    wanted = baseline or _DEFAULT_BASELINE
    if _is_postprocessing_studied(wanted, views):
        factors = {
            label: {**own, _POSTPROCESS: views[label].postprocess or NO_POSTPROCESSING}
            for label, own in factors.items()
        }
        views = {label: view._replace(postprocess="") for label, view in views.items()}
    factors = _varying(factors)
    value, view = _split_view(wanted, views, factors)
    rivals = [label for label in labels if views.get(label, view) == view]
    suffixes = {label: own.suffix for label, own in views.items()}
    plain = (k for k in rivals if factors.get(k, {}).get(_POSTPROCESS) == NO_POSTPROCESSING)
    default_baseline = next(plain, default_baseline)
    named = {label: _factors_named(value, factors.get(label, {})) for label in rivals}
    named = {label: keys for label, keys in named.items() if keys}
    if baseline is not None and baseline not in labels and not named:
        values = (value for own in factors.values() for value in own.values())
        raise SodlabError(
            f"There is no variant '{baseline}'. {suggest(baseline, {*labels, *values})}"
        )

    is_one_variant = baseline in labels and baseline not in named
    keys = _checked_keys(by, factors) if by or is_one_variant else _other_keys(named, factors)
    blocks = defaultdict(list)
    for label in sorted(labels, key=lambda label: label not in factors):
        block = " ".join(_words(label, factors, keys)) or "other settings"
        blocks[block if keys and label in factors else ""].append(label)

    treatments = {label: _treatment(label, factors, keys, suffixes) for label in factors}
    candidates = list(named)
    if baseline in labels and keys:
        if baseline not in factors:
            raise SodlabError(f"{baseline} is no run, and so is in no block. Leave out --by.")
        candidates = [label for label in factors if treatments[label] == treatments[baseline]]
    elif baseline in labels or not (baseline or keys):
        candidates = [label for label in labels if label == (baseline or default_baseline)]
    baselines = {}
    for block, members in blocks.items():
        found = [label for label in members if label in candidates]
        if len(found) == 1:
            baselines[block] = found[0]
        elif found and baseline:
            choices = [repr(treatments[label] if keys else label) for label in found]
            raise SodlabError(
                f"--baseline {baseline} fits several variants{f' of {block}' * bool(block)}. "
                f"Choose from {some_of(choices)}, or make more blocks with --by."
            )
    return Design(factors, keys, dict(blocks), baselines, rivals or labels, view, suffixes)


def _is_postprocessing_studied(baseline: str, views: Mapping[str, View]) -> bool:
    """Say whether post-processing is a factor: if it is asked for, or all runs are one variant."""
    variants = {label.removesuffix(view.suffix) for label, view in views.items()}
    return baseline.startswith(f"{_POSTPROCESS}=") or len(variants) == 1


def _varying(factors: Factors) -> Factors:
    """Keep the factors that have several values, in the order in which they make up a label."""
    values: dict[str, set[str]] = {key: set() for key in COMPONENTS}
    for own in factors.values():
        for key, value in own.items():
            values.setdefault(key, set()).add(value)
    keys = [key for key in values if len(values[key]) > 1]
    return {label: {k: own[k] for k in keys if k in own} for label, own in factors.items()}


def _split_view(baseline: str, views: Mapping[str, View], factors: Factors) -> tuple[str, View]:
    """Turn `hflip+crf@last` into `hflip` and its view. A policy's own name may hold a + too."""
    if baseline in views:
        return baseline.removesuffix(views[baseline].suffix), views[baseline]
    if any(_factors_named(baseline, own) for own in factors.values()):
        return baseline, View()
    fitting = [view for view in views.values() if baseline.endswith(view.suffix)]
    view = max(fitting, key=lambda view: len(view.suffix), default=View())
    return baseline.removesuffix(view.suffix), view


def _words(label: str, factors: Factors, keys: Sequence[str]) -> list[str]:
    """Write some of a variant's factors as labels do: `hflip`, but `epochs=2`."""
    own = factors.get(label, {})
    return [own[key] if key in COMPONENTS else f"{key}={own[key]}" for key in keys if key in own]


def _treatment(label: str, factors: Factors, by: Sequence[str], suffixes: Mapping[str, str]) -> str:
    words = " ".join(_words(label, factors, [key for key in factors[label] if key not in by]))
    return words and words + suffixes.get(label, "")


def _factors_named(text: str, own: Mapping[str, str]) -> list[str]:
    """Return the factors whose values make up a text, such as `hflip` or `augment=hflip`."""
    keys = {_meaning(value): key for key, value in own.items()}
    for key, value in own.items():
        # Tables shorten a key to its end, as in `keep=0.6`.
        ends = (key.split(".", cut)[-1] for cut in range(key.count(".") + 1))
        keys |= {_meaning(f"{end}={value}"): key for end in ends}
    words = [_meaning(word) for word in ([text] if _meaning(text) in keys else text.split())]
    return [keys[word] for word in words] if set(words) <= keys.keys() else []


def _meaning(word: str) -> tuple[str, object]:
    """Return what is equal for `lr=1e-3` and `lr=0.001`."""
    key, _, value = word.rpartition("=")
    return key, comparable(value)


def _other_keys(named: Mapping[str, Sequence[str]], factors: Factors) -> list[str]:
    """Return the baselines' factors, without those that chose them and those factors' arguments.

    A factor that no baseline has, such as an argument of one policy, is part of a treatment.
    """
    chosen = {key for keys in named.values() for key in keys} or {POLICY}
    chosen = {POLICY if key.startswith(f"{POLICY}.") else key for key in chosen}
    if not (named or any(POLICY in own for own in factors.values())):
        return []
    keys = dict.fromkeys(key for label in named or factors for key in factors[label])
    return [key for key in keys if not f"{key}.".startswith(tuple(f"{k}." for k in chosen))]


def _checked_keys(by: Sequence[str], factors: Factors) -> list[str]:
    if list(by) == [NO_BLOCKS]:
        return []
    known = dict.fromkeys(key for own in factors.values() for key in own)
    for key in by:
        if key not in known:
            advice = suggest(key, known) or "No factor does."
            raise SodlabError(f"--by {key} names no factor that varies in this study. {advice}")
    return list(dict.fromkeys(by))
