"""Checking the overrides of a command, and the sweep that they describe, before Hydra acts."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, islice

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep

from sodlab.config.groups import ONE_CHOICE_GROUPS, ReadConfig, check_choices
from sodlab.config.lists import JOINED_GROUPS, joined_choice
from sodlab.config.spelling import quote_names
from sodlab.config.trees import LONGEST_TEXT, MOST_LEVELS
from sodlab.errors import SodlabError

MOST_JOBS = 10_000


def checked_override(override: str, read: ReadConfig, *, is_group: bool) -> str:
    """Refuse an absurd override, and return it such that Hydra keeps its names as typed."""
    brackets = (1 if bracket in "[{(" else -1 for bracket in re.findall(r"[\[\]{}()]", override))
    if len(override) > LONGEST_TEXT or max(accumulate(brackets), default=0) > MOST_LEVELS:
        raise SodlabError(
            f"The override {override[:40]}... has more than {LONGEST_TEXT:,} characters or "
            f"{MOST_LEVELS} levels of brackets. Shorten it."
        )
    (parsed,) = OverridesParser.create().parse_overrides([override])
    if is_group and not parsed.is_delete():
        group = parsed.key_or_group
        adds = parsed.is_add() and not parsed.package
        if group in JOINED_GROUPS and not adds and not isinstance(parsed.value(), dict):
            override = _with_joined_lists(group, override)
            (parsed,) = OverridesParser.create().parse_overrides([override])
        for choices in getattr(parsed.value(), "list", [parsed.value()]):
            if (
                choices is None
                and group in (*ONE_CHOICE_GROUPS, *JOINED_GROUPS)
                and group != "debug"
            ):
                raise SodlabError(f"{group} needs a choice. For the default, leave {override} out.")
            check_choices(group, choices, read, adds=parsed.is_add())
    # Only a word with a digit, or one such as `true` or `inf`, can be misread.
    may_be_misread = re.search(r"(?i)=.*(\d|true|false|inf|nan)", override)
    return quote_names(override, is_group=is_group) if may_be_misread else override


def _with_joined_lists(group: str, override: str) -> str:
    """Put its one choice in the place of each list, within a sweep too."""

    def choice(found: re.Match[str]) -> str:
        quoted = quote_names(f"{group}={found[0]}", is_group=True)
        members = OverridesParser.create().parse_override(quoted).value()
        assert isinstance(members, list)
        joined = joined_choice(group, members)
        is_plain = re.fullmatch(r"[A-Za-z][\w+/.-]*", joined, re.ASCII)
        return joined if is_plain else QuotedString(joined, Quote.single).with_quotes()

    if "glob(" in override:  # whose lists are patterns
        return override
    if re.search(r"\[[^\]]*\[", override):
        raise SodlabError(f"{override} has a list within a list. Write one list of names.")
    return re.sub(r"\[[^\]]*\]", choice, override)


def check_sweep_size(overrides: Sequence[Override]) -> None:
    """Refuse a sweep without jobs, or with too many, before Hydra lists them."""
    last_of_each_key = {override.get_key_element(): override for override in overrides}
    counts = {key: _count(override) for key, override in last_of_each_key.items()}
    if empty := [key for key, count in counts.items() if not count]:
        raise SodlabError(f"The sweep over {empty[0]} has no value, so there is no job. Give one.")
    if math.prod(counts.values()) > MOST_JOBS:
        swept = ", ".join(key for key, count in counts.items() if count > 1)
        raise SodlabError(
            f"The sweep over {swept} has more than {MOST_JOBS:,} jobs. Sweep over fewer values."
        )


def _count(override: Override) -> int:
    """Count an override's values, up to the first that is too many."""
    if not override.is_discrete_sweep():
        return 1
    sweep = override.value()
    # Hydra's own iterator lists a whole range in order to shuffle it.
    values = sweep.range() if isinstance(sweep, RangeSweep) else override.sweep_iterator()
    return sum(1 for _ in islice(values, MOST_JOBS + 1))
