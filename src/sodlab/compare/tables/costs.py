"""The columns of what a variant costs. Figures from different machines never share one."""

from collections.abc import Iterator, Mapping

from sodlab.compare.caveats import join_names, labels_by_value, who_has_what
from sodlab.compare.display import Display
from sodlab.compare.finding.costs import Costs
from sodlab.compare.tables.layout import Column, Layout
from sodlab.compare.tables.records import Record
from sodlab.runs.profile import Profile
from sodlab.studies.labels import printable

_UNITS = {"h": 3600, "min": 60, "s": 1}


def cost_columns(layout: Layout, costs: Costs, display: Display) -> Iterator[Column]:
    """Yield the columns that the layout asks for, if any variant has recorded that cost."""
    if "parameters" in layout.costs and costs.parameters:
        yield Column("", "Params (M)", _in_units(costs.parameters, 1e6))
    if "time" in layout.costs and (seconds := costs.seconds):
        unit = next((unit for unit, size in _UNITS.items() if min(seconds.values()) >= size), "s")
        cells = {label: f"{time / _UNITS[unit]:.1f}" for label, time in seconds.items()}
        yield Column("", f"Training ({unit})", cells)
    if "macs" in layout.costs and costs.profiles:
        yield _macs_column({label: own[0] for label, own in costs.profiles.items()}, display)

    for number, conditions in enumerate(every := costs.conditions, 1):
        alike = {
            k: p for k, own in costs.profiles.items() for p in own if p.conditions == conditions
        }
        tag = f", setup {number}" * (len(every) > 1)
        lead = f"Setup {number}, which compares with no other" if tag else "Measured on"
        note = printable(f"{lead}: {conditions}. Input: {_sizes(alike, display)}.")
        latencies = {label: profile.latency_ms for label, profile in alike.items()}
        peaks = {k: p.peak_memory_bytes for k, p in alike.items() if p.peak_memory_bytes}
        if "latency" in layout.costs:
            yield Column("", f"Latency (ms{tag})", _in_units(latencies, 1), note)
        if "memory" in layout.costs and peaks:
            yield Column("", f"Memory (MiB{tag})", _in_units(peaks, 2**20), note)


def cost_records(costs: Costs) -> list[Record]:
    """Return a row per variant and condition that has a profile."""
    return [
        {
            "variant": label,
            "height": profile.size[0],
            "width": profile.size[1],
            **profile.model_dump(include={"parameters", "macs", "plain_macs"}),
            "uncounted": "; ".join(profile.uncounted),
            **profile.model_dump(include={"latency_ms", "peak_memory_bytes"}),
            **profile.conditions.model_dump(),
        }
        for label, own in costs.profiles.items()
        for profile in own
    ]


def _macs_column(profiles: Mapping[str, Profile], display: Display) -> Column:
    cells = _in_units({label: profile.macs for label, profile in profiles.items()}, 1e9)
    note = f"MACs are for one image of {_sizes(profiles, display)}."
    if uncounted := [name for profile in profiles.values() for name in profile.uncounted]:
        cells |= {label: f"{cells[label]}+" for label in cells if profiles[label].uncounted}
        note += f" Those with + leave out {join_names(uncounted)}."
    plain = {label: profile.plain_macs for label, profile in profiles.items() if profile.plain_macs}
    if plain:
        pairs = ((display.name(k), f"{text} G") for k, text in _in_units(plain, 1e9).items())
        note += f" Enlarging before convolving, as PoolNet's authors do: {who_has_what(pairs)}."
    return Column("", "MACs (G)", cells, printable(note))


def _sizes(profiles: Mapping[str, Profile], display: Display) -> str:
    pairs = [(display.name(label), profile.size_text) for label, profile in profiles.items()]
    return who_has_what(pairs) if len(labels_by_value(pairs)) > 1 else pairs[0][1]


def _in_units(values: Mapping[str, float], unit: float) -> dict[str, str]:
    digits = 1 if min(values.values()) >= unit else 3
    return {label: f"{value / unit:.{digits}f}" for label, value in values.items()}
