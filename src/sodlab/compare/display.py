"""The names and the order under which a comparison shows its variants and test sets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sodlab.compare.caveats import Caveat, labels_by_value
from sodlab.compare.design import Contrast, Design
from sodlab.compare.names import benchmark_called
from sodlab.data.io.spreadsheets import read_rows
from sodlab.errors import SodlabError, suggest
from sodlab.studies.labels import printable


@dataclass(frozen=True)
class Display:
    """How a study is shown.

    Attributes:
        design: Its blocks.
        sets: Its test sets.
        names: What the user calls labels, parts of labels, sets and quoted methods, in the order
            of their rows.
    """

    design: Design
    sets: Collection[str]
    names: dict[str, str] = field(default_factory=dict)

    def name(self, text: str) -> str:
        return self.names.get(text, text)

    def test_set(self, name: str) -> str:
        """Return the user's name for a set, or else its usual one, if no other set has that."""
        if self.name(name) != name or not (benchmark := benchmark_called(name)):
            return self.name(name)
        is_alone = sum(benchmark_called(other) == benchmark for other in self.sets) == 1
        return benchmark.name if is_alone else name

    def block(self, block: str) -> str:
        if not self.design.blocks.get(block):
            return block
        return self._phrase(block, self._block_words(block))

    def treatment(self, label: str) -> str:
        """Return a variant's name within its block."""
        if self.name(label) != label:
            return self.name(label)
        return self._treatment(label)

    def variant(self, label: str) -> str:
        """Return a variant's whole name."""
        block, treatment = self.design.block_of[label], self.design.treatments[label]
        parts = [self.block(block), self._treatment(label)]
        if self.name(label) != label or parts == [block, treatment]:
            return self.name(label)
        return " ".join(filter(None, parts))

    def brief(self, text: str) -> str:
        """Shorten each long key in a text to its last part, if no other factor ends in that."""
        keys = {key for own in self.design.factors.values() for key in own}
        ends = Counter(key.rpartition(".")[2] for key in keys)
        for key in sorted(keys, key=len, reverse=True):
            if key.count(".") > 1 and ends[end := key.rpartition(".")[2]] == 1:
                text = text.replace(key, end)
        return text

    def contrast(self, contrast: Contrast, *, in_block: bool = False) -> str:
        """Return the name of what is judged, for a row of its own or one under its block's name."""
        if not contrast.is_across_blocks:
            return (self.treatment if in_block else self.variant)(contrast.name)
        name = self._treatment(contrast.variants[0])
        return name if in_block and contrast.block == "all blocks" else f"{name} ({contrast.block})"

    @property
    def baseline(self) -> str:
        return ", ".join(dict.fromkeys(map(self._treatment, self.design.baselines.values())))

    def blocks(self) -> dict[str, list[str]]:
        """Return the blocks and their labels in order. Unless it is named, a baseline leads."""
        design = self.design

        def of_label(label: str) -> int:
            words = design.treatment_words(label)
            is_baseline = label in design.baselines.values()
            unnamed = -1 if is_baseline else len(self.names)
            return self.place([label, design.treatments[label], *words], unnamed)

        def of_block(block: str) -> tuple[bool, int]:
            words = self._block_words(block)
            return not block, self.place([block, *words], len(self.names))

        order = sorted(design.blocks, key=of_block)
        return {block: sorted(design.blocks[block], key=of_label) for block in order}

    def place(self, names: Iterable[str], unnamed: int) -> int:
        """Return where the user has put the first of these names that has a place."""
        order = list(self.names)
        return next((order.index(name) for name in names if name in self.names), unnamed)

    def _block_words(self, block: str) -> list[str]:
        return self.design.words(self.design.blocks[block][0], self.design.by)

    def _treatment(self, label: str) -> str:
        words = self.design.treatment_words(label)
        return self._phrase(self.design.treatments[label], words)

    def _phrase(self, text: str, words: Sequence[str]) -> str:
        """Return the user's name for a text, or else the text with each of its words renamed."""
        if self.name(text) != text or not text.startswith(plain := " ".join(words)):
            return self.name(text)
        return " ".join(map(self.name, words)) + text.removeprefix(plain)


def display_of(
    design: Design,
    sets: Collection[str],
    quoted: Collection[str],
    flags: Sequence[str],
    file: Path | None,
) -> tuple[Display, list[Caveat]]:
    """Return how to show a study, and a warning for each label of the file that it lacks.

    Args:
        design: The study's blocks.
        sets: Its test sets.
        quoted: The methods whose scores are quoted.
        flags: Texts such as `hflip=H-flip`, or `hflip` for a place in the order alone.
        file: A table with the columns `label` and `name`. Flags take precedence.
    """
    known = {*sets, *quoted, *design.blocks, *design.treatments, *design.treatments.values()} - {""}
    for label, own in design.factors.items():
        known |= {*own, *design.words(label, list(own))}
    names, warnings = {}, []
    for flag in flags:
        # A label can hold an equals sign too.
        fitting = [label for label in known if f"{flag}=".startswith(f"{label}=")]
        if not fitting:
            wrong = flag.rpartition("=")[0] or flag
            raise SodlabError(f"--name {flag} names no variant or set. {suggest(wrong, known)}")
        label = max(fitting, key=len)
        names[label] = printable(flag[len(label) + 1 :].strip()) or label
    listed: dict[str, str] = {}
    for line, row in read_rows(file, ["label", "name"]) if file else []:
        label, name = printable(row["label"]), printable(row["name"] or row["label"])
        alike = [other for other in known if other.casefold() == label.casefold()]
        label = alike[0] if len(alike) == 1 else label
        if label not in known:  # one file may serve a study and its parts
            advice = f"{file}, line {line}: nothing is called '{label}'. {suggest(label, known)}"
            warnings.append(Caveat("", advice))
        elif listed.setdefault(label, name) != name:
            raise SodlabError(f"{file}, line {line}: '{label}' has a name already. Keep one.")
    display = Display(design, sets, names | {k: v for k, v in listed.items() if k not in names})
    _check_distinct((label, display.variant(label)) for label in design.treatments)
    _check_distinct((name, display.test_set(name)) for name in sets)
    for labels in design.blocks.values():
        _check_distinct((label, display.treatment(label)) for label in labels)
    return display, warnings


def _check_distinct(names: Iterable[tuple[str, str]]) -> None:
    for name, labels in labels_by_value(names).items():
        if len(labels) > 1:
            raise SodlabError(f"{labels[0]} and {labels[1]} are both called '{name}'. Rename one.")
