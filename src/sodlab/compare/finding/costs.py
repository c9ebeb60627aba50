"""What each variant costs, from its runs' records and profiles."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from sodlab.compare.study import StoredResult
from sodlab.runs.documents import read_document
from sodlab.runs.profile import Conditions, Profile

PROFILED_COSTS = ("macs", "latency", "memory")
COSTS = ("parameters", "time", *PROFILED_COSTS)


class Costs(NamedTuple):
    """By label, the `parameters`, the training `seconds`, and the `profiles` that are known.

    A variant has a profile for each machine or other condition that its runs were profiled under.
    """

    parameters: dict[str, int]
    seconds: dict[str, float]
    profiles: dict[str, list[Profile]]

    @property
    def conditions(self) -> list[Conditions]:
        """Each that some profile has."""
        return list(dict.fromkeys(p.conditions for own in self.profiles.values() for p in own))


def with_profiles(recorded: Costs, results: Sequence[StoredResult], labels: Sequence[str]) -> Costs:
    """Add the profiles that the runs of these variants keep."""
    # A profile is of the network alone, and post-processing can cost many times that.
    plain = [stored for stored in results if not stored.postprocess]
    profiles = {}
    for label in labels:
        files = dict.fromkeys(s.folder.profile_file for s in plain if s.label == label and s.folder)
        if own := [read_document(file, Profile) for file in files if file.exists()]:
            profiles[label] = _merge_seeds(own)
    parameters = {label: own[0].parameters for label, own in profiles.items()}
    return Costs(parameters | recorded.parameters, recorded.seconds, profiles)


def _merge_seeds(profiles: Sequence[Profile]) -> list[Profile]:
    """Return a profile per condition, with the median of its latencies at the first one's size."""
    merged = []
    for conditions in dict.fromkeys(profile.conditions for profile in profiles):
        alike = [p for p in profiles if (p.conditions, p.size) == (conditions, profiles[0].size)]
        if alike:
            latency = median(profile.latency_ms for profile in alike)
            merged.append(alike[0].model_copy(update={"latency_ms": latency}))
    return merged
