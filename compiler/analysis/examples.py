"""Turning a point that the diagrams offer into an example that the reference evaluator confirms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.analysis.choices import Choice, Chooser
from p4pf.compiler.analysis.journey import Journey, follow, pinned
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.space import Point, Value
from p4pf.compiler.analysis.symbolic.witness import probe_at
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.compiler.evaluator import AddressSet, Configuration
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.spans import Spans, holds

_MOST_RUNS = 2000
_CERTAIN = 1 << 32


class Possibility(NamedTuple):
    chance: Fraction
    journey: Journey


@dataclass(frozen=True)
class Example:
    probe: Probe
    outcomes: tuple[list[Possibility], list[Possibility]]
    """For each rule set. Only `probability` makes more than one."""
    aspects: tuple[Aspect, ...]
    given: tuple[str, ...] = ()
    """What must happen at run time for the difference to show."""


class _Edit(NamedTuple):
    table: TableKey
    entry: TableEntry | None
    alone: bool = False
    """The table holds nothing else."""

    def __str__(self) -> str:
        path, name = self.table
        table = f"<{name}>" + (f" of anchor {path}" if path else "")
        if self.entry is None:
            return f"{table} is empty"
        verb = "does not hold" if self.entry.negated else "holds only" if self.alone else "holds"
        return f"{table} {verb} {self.entry.prefix}"


class _NeedsDraw(Exception):
    pass


def confirm(models: Sequence[Model], packets: Packets, ignored: frozenset[Aspect]) -> Example | None:
    """An example from a set that is down to about one packet. None if the evaluator sees no difference."""
    space = models[0].space
    point = Point(_as_loaded(models, packets))
    probe, edits = probe_at(point, *models), list(_table_edits(models, point))
    chosen: dict[str, None] = {}

    def choose(choice: Choice, spans: Spans) -> int:
        value = space.values.get(choice)
        if value is None or not holds(spans, number := point.number(value)) or number == spans[0][0]:
            return spans[0][0]
        chosen[f"the pool {choice.label} gives another than its first"] = None
        return number

    old, new = (each.subject.network for each in models)
    renamed = {each.name: twin.name for each in old.interfaces if (twin := new.by_id(each.id))}
    pool_edits = list(_pool_edits(models, point))
    for attempt in [edits, *([*edits, each] for each in pool_edits), edits + pool_edits]:
        first, second = (_outcomes(_edited(model, attempt), probe, choose, ignored) for model in models)
        if first and second and (aspects := _differing(first, second, renamed)):
            probe = pinned(probe, [each.journey for each in (*first, *second)])
            return Example(probe, (first, second), aspects, (*map(str, attempt), *chosen))
    return None


def table_changes(model: Model, packets: Packets) -> tuple[Probe, list[str]]:
    """A packet of the set, and what the tables must come to hold for it to be there."""
    point = Point(_as_loaded([model], packets))
    return probe_at(point, model), list(map(str, _table_edits([model], point)))


def _family(address: Value) -> Family:
    return Family.INET if len(address.bits) == Family.INET.bits else Family.INET6


def _host(point: Point, address: Value, negated: bool = False) -> TableEntry:
    return TableEntry(_family(address), point.number(address), len(address.bits), negated)


def _memberships(models: Sequence[Model], point: Point) -> Iterator[tuple[Packets, TableKey, Value, bool]]:
    """Each unknown that says if a table holds an address, and whether it does as loaded."""
    space = models[0].space
    for key, unknown in space.unknowns.items():
        if key[0] == "table" and (
            owner := next((each for each in models if key[1] in each.open_tables), None)
        ):
            addresses = owner.configuration.table(*key[1]).addresses
            yield unknown, key[1], key[2], addresses.contains(_family(key[2]), point.number(key[2]))


def _as_loaded(models: Sequence[Model], packets: Packets) -> Packets:
    """Settle on one packet, and leave the tables as they were loaded wherever the set allows."""
    space, point = models[0].space, Point(packets)
    memberships = list(_memberships(models, point))
    wishes = [space.among(value, point.number(value)) for value in (space.src, space.dst)]
    wishes += [~unknown for key, unknown in space.unknowns.items() if key[0] in ("edited", "empty table")]
    wishes += [unknown if held else ~unknown for unknown, _, _, held in memberships]
    for wish in wishes:
        if (narrower := packets & wish).satisfiable():
            packets = narrower
    return packets


def _table_edits(models: Sequence[Model], point: Point) -> Iterator[_Edit]:
    space = models[0].space
    for unknown, table, value, loaded in _memberships(models, point):
        edited, held = space.unknowns.get(("edited", table, value)), point.holds(unknown)
        if held != loaded if edited is None else point.holds(edited):
            yield _Edit(table, _host(point, value, not held))


def _pool_edits(models: Sequence[Model], point: Point) -> Iterator[_Edit]:
    space = models[0].space
    for key, unknown in space.unknowns.items():
        if key[0] == "empty table" and point.holds(unknown):
            yield _Edit(key[1], None, alone=True)
        elif key[0] == "empty table":
            for choice, value in space.values.items():
                if isinstance(choice, Choice) and choice.label.startswith(f"{key[1][0]}<{key[1][1]}>"):
                    yield _Edit(key[1], _host(point, value), True)


def _edited(model: Model, edits: Sequence[_Edit]) -> Configuration:
    configuration = model.configuration
    for key, entry, alone in edits:
        if key in model.open_tables:
            table = configuration.tables[key]
            addresses = (AddressSet() if alone else table.addresses).changed([entry] if entry else [])
            configuration = configuration.with_table(*key, replace(table, addresses=addresses))
    return configuration


def _outcomes(
    configuration: Configuration, probe: Probe, choose: Chooser, ignored: frozenset[Aspect]
) -> list[Possibility]:
    """Every treatment that the draws for `probability` can lead to. Empty if there are too many draws."""
    marks = sorted({0, _CERTAIN, *(ref.rule.probability or 0 for ref in configuration.refs())})
    pending: list[tuple[tuple[int, ...], Fraction]] = [((), Fraction(1))]
    found: dict[tuple[object, ...], Possibility] = {}
    for _ in range(_MOST_RUNS):
        if not pending:
            return sorted(found.values(), key=lambda each: -each.chance)
        draws, chance = pending.pop()
        try:
            journey = follow(configuration, probe, choose, _then_ask(draws))
        except _NeedsDraw:
            pending += [
                ((*draws, low), chance * Fraction(high - low, _CERTAIN)) for low, high in pairwise(marks)
            ]
            continue
        journey.treatment = {
            aspect: text for aspect, text in journey.treatment.items() if aspect not in ignored
        }
        key = tuple(journey.treatment.items())
        found[key] = Possibility(chance + (found[key].chance if key in found else 0), journey)
    return []


def _then_ask(draws: Sequence[int]) -> Iterator[int]:
    yield from draws
    raise _NeedsDraw


def _differing(
    first: list[Possibility], second: list[Possibility], renamed: Mapping[str, str]
) -> tuple[Aspect, ...]:
    """`renamed` has the second network's name for each interface of the first."""

    def spread(outcomes: list[Possibility], aspect: Aspect) -> dict[str | None, Fraction]:
        total: dict[str | None, Fraction] = {}
        for chance, journey in outcomes:
            text = journey.treatment.get(aspect)
            if text and aspect is Aspect.INTERFACE and outcomes is first:
                text = renamed.get(text, text)
            total[text] = total.get(text, 0) + chance
        return total

    return tuple(aspect for aspect in Aspect if spread(first, aspect) != spread(second, aspect))
