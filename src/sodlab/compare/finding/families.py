"""Keeping to one family of scores, as those against masks and against fixations share no table."""

from collections.abc import Sequence

from sodlab.compare.caveats import Caveat, join_names
from sodlab.compare.finding.set_names import group_by_set
from sodlab.compare.finding.variants import StoredStudy
from sodlab.errors import SodlabError
from sodlab.metrics.names import FAMILIES, ScoreFamily


def of_one_family(
    found: StoredStudy, asked: ScoreFamily | None, only_sets: Sequence[str]
) -> tuple[StoredStudy, ScoreFamily]:
    """Return the results of the family that is asked for, or else of the first that runs have."""
    clean = [stored for stored in found.results if not stored.result.corruption]
    chosen = [stored for group in group_by_set(clean, only_sets).values() for stored in group]
    # A baseline's folder gathers its results on any set, so the runs say what a study is about.
    deciding = [stored for stored in chosen if stored.seed is not None] or chosen
    family = asked or min((stored.result.family for stored in deciding), key=FAMILIES.index)
    others = [stored for stored in chosen if stored.result.family != family]
    caveats = list(found.caveats)
    if others:
        names, other = join_names(stored.set_name for stored in others), others[0].result.family
        fact = f"The results on {names} are scored against {other.target}, not {family.target}"
        if len(others) == len(chosen):
            raise SodlabError(f"{fact}. Choose among {', '.join(other.headline)}.")
        if only_sets:
            raise SodlabError(f"{fact}, so they share no table. Leave them out of --sets.")
        caveats.append(Caveat("", f"{fact}, and left out. --primary {other.primary} takes them."))
    results = [stored for stored in found.results if stored.result.family == family]
    return found._replace(results=results, caveats=caveats), family
