"""What sets a mask's file name apart from its image's: a suffix, a prefix or a word within."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sodlab.data.io.pictures import EXTENSIONS

Words = tuple[str, ...]

_SEPARATOR = re.compile(r"[_\-. ]")
_WORD = re.compile(r"\d+|[^\d_\-. /]+")
_KEPT_EXTENSION = re.compile(rf"({'|'.join(map(re.escape, EXTENSIONS))})(?![^_\-. /])")
_LONGEST_AFFIX_IN_WORDS = 3
_SUFFIXES_TRIED = 8
_WORD_AFFIXES_TRIED = 5
_NAMES_SAMPLED = 2000

_MASK_WORD = re.compile(
    r"(mask|gt|label|lbl|seg(mentation)?|ann(o|ot|otation)?|matte|(ground)?truth|target)s?"
)
_ROLE_WORD = re.compile(
    r"(im|img|image|rgb|photo|pic|picture|frame|in|input|raw|orig|original|src|source|x|y|ground"
    r"|man|manual|alpha|binary|pred|prediction|sal|saliency|map|out|output|result)s?"
)
# Folders run words together, as in `JPEGImages` and `labelsTr`, and name formats too.
_JOINED_ROLE = re.compile(r"(image|img|mask|label|gt|annot(ation)?|segmentation|truth)s?")
_FORMAT_WORD = re.compile(r"jpe?g|png|tiff?|bmp|json|colou?r|data|dir")


class Affix(NamedTuple):
    """What the files of one side add to the names that both sides have.

    Attributes:
        inner: Words at the start of a name, or anywhere within it.
        suffix: Its ending.
    """

    inner: Words = ()
    suffix: str = ""

    def __str__(self) -> str:
        return "_".join([*self.inner, "NAME"]) + self.suffix

    def removed_from(self, names: Iterable[Words]) -> Iterator[tuple[Words, Words]]:
        """Yield each name that has the affix, and what is left of it."""
        ending, size = words_of(self.suffix), len(self.inner)
        for name in names:
            rest = name[: len(name) - len(ending)]
            if name[len(rest) :] != ending or (size and self.inner[0] not in rest):
                continue
            for start in range(len(rest) if len(rest) > size else 0):
                if rest[start : start + size] == self.inner:
                    yield name, rest[:start] + rest[start + size :]
                    break

    def words(self) -> Words:
        """Return all its words."""
        return self.inner + words_of(self.suffix)


def words_of(name: str) -> Words:
    """Cut a path into its numbers and words. An extension that it has kept is no word."""
    return tuple(_WORD.findall(_KEPT_EXTENSION.sub("", name) if "." in name else name))


def without_padding(words: Words) -> Words:
    """Drop the zeros that numbers start with."""
    return tuple(word.lstrip("0") or "0" if word.isdecimal() else word for word in words)


def letters_of(text: str) -> Words:
    """Return the words that are not numbers."""
    return tuple(word for word in words_of(text) if not word.isdecimal())


def is_mask_word(word: str) -> bool:
    """Say whether a word is one by which people mark masks."""
    return bool(_MASK_WORD.fullmatch(word))


def may_pair(left: Affix, right: Affix) -> bool:
    """Say whether two affixes can mark an image and its mask, rather than two other pictures.

    `frame_1` and `mask_1` can, as can `1` and `ours_1`. `train_1` and `val_1` cannot: one affix
    must say nothing but a file's role. Nor can `a_1` and `a_2`.
    """
    if all(any(word.isdecimal() for word in affix.words()) for affix in (left, right)):
        return False
    return any(all(map(_is_role, affix.words())) for affix in (left, right))


def subjects_of(folder: str) -> set[str]:
    """Return the words that say which pictures a folder holds, as `train` in `train_masks`."""
    words = without_padding(words_of(_JOINED_ROLE.sub("_", folder)))
    return {word for word in words if not (_is_role(word) or _FORMAT_WORD.fullmatch(word))}


def suffixes_of(stem: str) -> list[str]:
    """Return the endings that start at a separator and hold a letter."""
    name = stem.rpartition("/")[2]
    starts = [found.start() for found in _SEPARATOR.finditer(name, 1)]
    endings = (name[start:] for start in reversed(starts[-_LONGEST_AFFIX_IN_WORDS:]))
    return [ending for ending in endings if any(map(str.isalpha, ending))]


def common_suffixes(stems: Iterable[str]) -> list[Affix]:
    """Return no affix, and then the commonest suffixes."""
    counts = Counter(suffix for stem in stems for suffix in suffixes_of(stem))
    return [Affix(), *(Affix(suffix=suffix) for suffix, _ in counts.most_common(_SUFFIXES_TRIED))]


def common_affixes(stems: Collection[str]) -> list[Affix]:
    """Return the commonest affixes of any kind, the shortest first."""
    inner: Counter[Words] = Counter()
    endings: Counter[str] = Counter()
    for stem in sorted(stems)[:: 1 + len(stems) // _NAMES_SAMPLED]:
        words = words_of(stem)
        for size in range(1, _LONGEST_AFFIX_IN_WORDS + 1):
            runs = (words[start : start + size] for start in range(len(words) - size + 1))
            inner.update(run for run in runs if not any(map(str.isdecimal, run)))
        endings.update(_endings(stem))
    runs_tried = [(), *(run for run, _ in inner.most_common(2 * _WORD_AFFIXES_TRIED))]
    endings_tried = ["", *(ending for ending, _ in endings.most_common(_WORD_AFFIXES_TRIED))]
    affixes = [Affix(run, ending) for run in runs_tried for ending in endings_tried]
    return sorted(affixes, key=lambda affix: (len(affix.words()), len(affix.inner)))


def _is_role(word: str) -> bool:
    return is_mask_word(word) or bool(_ROLE_WORD.fullmatch(word))


def _endings(stem: str) -> list[str]:
    """Return the last word, the last two and so on, each with the separator before it."""
    stem = _KEPT_EXTENSION.sub("", stem)
    ends = [word.end() for word in _WORD.finditer(stem)][:-1]
    return [stem[end:] for end in reversed(ends[-_LONGEST_AFFIX_IN_WORDS:])]
