"""The packets by which an order of the rules is judged: one for each rule that can win."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.subject import Subject, World
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.space import Point, Space
from p4pf.compiler.analysis.symbolic.witness import Witnesses, probe_at
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.printing import format_rule

_HOW = "save them with `p4pfctl -v -s rules --json`"


class Workload:
    """Without counters, every rule is taken to be as busy as any other."""

    def __init__(self, subject: Subject, counters: Mapping[RuleRef, int] | None = None) -> None:
        probes: dict[RuleRef, Probe] = {}
        for space in map(Space, Family):
            model = Model(space, subject, World())
            witnesses = Witnesses(model)
            for walk in Passage(model, space.arrivals(subject.network)).walks.values():
                for ref, packets in walk.deciders.items():
                    if isinstance(ref, RuleRef) and ref not in probes and (not counters or counters.get(ref)):
                        probes[ref] = probe_at(Point(witnesses.narrow(packets)), model)
        self._weights = [(probe, counters[ref] if counters else 1) for ref, probe in probes.items()]

    def visited(self, subject: Subject) -> float:
        """The mean number of rules that the evaluator looks at for a packet, in both passes."""
        total = sum(
            weight * side.outcome.visited
            for probe, weight in self._weights
            for side in follow(subject.configuration, probe).sides
        )
        return total / (sum(weight for _, weight in self._weights) or 1)

    def load(self, subject: Subject) -> Counter[RuleRef]:
        found: Counter[RuleRef] = Counter()
        for probe, weight in self._weights:
            for side in follow(subject.configuration, probe).sides:
                found[side.outcome.rule] += weight
        return found


def read_counters(text: str, name: str, subject: Subject) -> tuple[Counter[RuleRef], int]:
    """The walks that each rule has decided, and how many listed rules the rule set lacks."""
    try:
        rows = list(_rows(json.loads(text)))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ConfigError.of_file(name, "this is not a list of rules with counters", _HOW) from None
    refs: dict[tuple[str, str], list[RuleRef]] = {}
    for ref in subject.configuration.refs():
        refs.setdefault((ref.path, format_rule(ref.rule, subject.ruleset.dialect)), []).append(ref)
    found: Counter[RuleRef] = Counter()
    for key, count in rows:
        found.update(dict.fromkeys(refs.get(key, ()), count))
    strangers = sum(key not in refs for key, _ in rows)
    if strangers == len(rows):
        raise ConfigError.of_file(name, f"none of these rules is in {subject.name}", _HOW)
    return +found, strangers


def _rows(listed: Any) -> Iterator[tuple[tuple[str, str], int]]:
    if not isinstance(listed, list):
        raise TypeError
    for row in listed:
        # The block of an anchor behind a wildcard is no rule.
        if row.get("number") is not None:
            count = row["evaluations"]
            if not isinstance(count, int) or not 0 <= count < 1 << 64:
                raise TypeError
            yield (str(row["anchor"]), str(row["text"])), count
        yield from _rows(row.get("rules", []))
