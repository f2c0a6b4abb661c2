"""The samples of the experiment `controls`, as rows for a table or a plot."""

from collections import defaultdict
from statistics import median, quantiles

from p4pf.bench.experiments.controls import OWN_TIME
from p4pf.bench.results import Results

CASE = "controls"
SUMS = {"whole_us": "All of BMv2", "program_us": "The P4 program"}
_LEAST = 0.05  # µs


def times(results: Results, key: str, program: str, work: str) -> list[float]:
    """One for each round. A control that did not run took no time."""
    return [each.get(key, 0.0) for each in results.select(CASE, program, work)]


def control_keys(results: Results) -> dict[str, str]:
    """The names, by key, of those that take any time: first those of only one program, then the costliest."""
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for sample in results.select(CASE):
        for key in (each for each in sample if each.startswith(OWN_TIME)):
            owners[key].add(sample["subject"])
    points = {(each["subject"], each["x"]) for each in results.select(CASE)}
    most = {key: max(median(times(results, key, *point)) for point in points) for key in owners}
    order = sorted(owners, key=lambda key: (len(owners[key]), -most[key]))
    return {key: key.removeprefix(OWN_TIME) for key in order if most[key] >= _LEAST}


def _noise(values: list[float]) -> str:
    if len(values) < 2:
        return ""
    low, _, high = quantiles(values, method="inclusive")
    return f" ±{(high - low) / 2:.2f}"


def _cell(results: Results, key: str, work: str) -> str:
    series = [times(results, key, program, work) for program in results.subjects(CASE)]
    if not all(series) or max(map(median, series)) < _LEAST / 10:
        return ""
    shown = " → ".join(f"{median(each):.2f}" for each in series)
    if len(series) == 1:
        return shown + _noise(series[0])
    changes = [after - before for before, after in zip(*series, strict=False)]
    return f"{shown} ({median(changes):+.2f}{_noise(changes)})"


def rows(results: Results) -> list[list[str]]:
    if not (programs := results.subjects(CASE)):
        return []
    works = results.xs(CASE)
    names = {key: f"**{name}**" for key, name in SUMS.items()} | control_keys(results)
    return [[f"µs a packet, {' → '.join(programs)}", *works]] + [
        [name, *(_cell(results, key, work) for work in works)] for key, name in names.items()
    ]
