"""Which rules of a list may match the same packet: a quick answer that errs only towards yes."""

import bisect
import itertools
import operator
from collections.abc import Iterator, Sequence

from p4pf.compiler.addresses import Endpoint
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.evaluator.criteria import EVERY_INTERFACE, bounds
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.rules import Action, Direction

_Interval = tuple[int, int]
_EVERYTHING = (0, 1 << 128)


def members(mask: int) -> Iterator[int]:
    """The numbers of the bits that are set, lowest first."""
    text, index = bin(mask)[:1:-1], -1
    while (index := text.find("1", index + 1)) >= 0:
        yield index


def overlaps(subject: Subject, steps: Sequence[Step]) -> list[int]:
    """For each rule, a bit for each rule that it may overlap, itself included."""
    rules = [step.ref.rule for step in steps]
    directions = [{None: 0, Direction.IN: 1, Direction.OUT: 2}[rule.direction] for rule in rules]
    fixed = [
        _intersecting([(number, number) if number else _EVERYTHING for number in numbers])
        for numbers in (directions, [step.family for step in steps], [step.proto for step in steps])
    ]
    fixed.append(_sharing_interfaces(subject, steps))
    ends = [[rule.src for rule in rules], [rule.dst for rule in rules]]
    changing = [_intersecting([_addresses(subject, end) for end in column]) for column in ends]
    changing += [_intersecting([_ports(end) for end in column]) for column in ends]
    found = []
    for index, stretch in enumerate(_stretches(steps)):
        mask = ~stretch | changing[0][index] & changing[1][index] & changing[2][index] & changing[3][index]
        for column in fixed:
            mask &= column[index]
        found.append(mask | 1 << index)
    return found


def _stretches(steps: Sequence[Step]) -> Iterator[int]:
    """For each rule, the rules that see the same addresses and ports: nothing between them can translate."""
    start = 0
    for end, step in enumerate(steps, 1):
        rule = step.ref.rule
        if rule.anchor or (rule.action is Action.MATCH and (rule.nat or rule.rdr)) or end == len(steps):
            yield from itertools.repeat((1 << end) - (1 << start), end - start)
            start = end


def _addresses(subject: Subject, end: Endpoint) -> _Interval:
    return _EVERYTHING if end.negated or subject.moves(end.address) else bounds(end) or _EVERYTHING


def _ports(end: Endpoint) -> _Interval:
    intervals = end.port.intervals() if end.port else ()
    return (intervals[0][0], intervals[-1][1]) if intervals else _EVERYTHING


def _intersecting(intervals: Sequence[_Interval]) -> list[int]:
    def ranked(side: int) -> tuple[list[int], list[int]]:
        order = sorted(range(len(intervals)), key=lambda index: intervals[index][side])
        below = itertools.accumulate((1 << index for index in order), operator.or_, initial=0)
        return [intervals[index][side] for index in order], list(below)

    (firsts, started), (lasts, ended) = ranked(0), ranked(1)
    return [
        started[bisect.bisect_right(firsts, last)] & ~ended[bisect.bisect_left(lasts, first)]
        for first, last in intervals
    ]


def _sharing_interfaces(subject: Subject, steps: Sequence[Step]) -> list[int]:
    masks, users = [], dict[int, int]()
    for index, step in enumerate(steps):
        on = step.ref.rule.interface
        masks.append(step.interfaces if on and subject.has_known_members(on.name) else EVERY_INTERFACE)
        users[masks[-1]] = users.get(masks[-1], 0) | 1 << index
    sharing = {mask: sum(rules for other, rules in users.items() if mask & other) for mask in users}
    return [sharing[mask] for mask in masks]
