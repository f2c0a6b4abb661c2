"""The combinations of marks that one packet can match, and what each comes to."""

from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from p4pf.compiler.evaluator import Registry
from p4pf.compiler.tables.boxes import ANYTHING, Box
from p4pf.compiler.tables.layout import CONTEXTS
from p4pf.compiler.tables.program import Program, Written
from p4pf.p4src.generated.layout import Policy

_COMPARISONS = 1_000_000


class Context(NamedTuple):
    marks: tuple[int, ...]
    """Places in `Program.marks`."""
    facts: frozenset[Hashable]
    sticky: int
    """What it adds to a passing packet's policy."""


def contexts(program: Program, registry: Registry) -> list[Context]:
    """Smallest first. Past the limits some are left out, and their packets go to the evaluator."""
    if not program.marks:
        return []
    found = _combinations(tuple(mark.box for mark in program.marks))
    return [_replay(program, registry, marks) for marks in found]


@lru_cache(maxsize=4)
def _combinations(boxes: tuple[Box, ...]) -> list[tuple[int, ...]]:
    """Each set of boxes that a packet may be in, and each beginning of one, where `quick` may cut it."""
    found: list[tuple[int, ...]] = []
    budget = _COMPARISONS
    queue: deque[tuple[tuple[int, ...], Box, Sequence[int]]] = deque([((), ANYTHING, range(len(boxes)))])
    while queue and len(found) < CONTEXTS:
        members, common, candidates = queue.popleft()
        found.append(members)
        if budget < 0 or len(found) + len(queue) >= CONTEXTS:
            continue
        budget -= len(candidates)
        overlaps = [(index, both) for index in candidates if (both := _overlap(common, boxes[index]))]
        others = [index for index, _ in overlaps]
        last = members[-1] if members else -1
        # A box that holds all the common packets can't be passed over, or have been.
        certain = next((index for index, both in overlaps if both == common), len(boxes))
        for place, (index, both) in enumerate(overlaps):
            if last < index <= certain:
                queue.append(((*members, index), both, others[:place] + others[place + 1 :]))
    return found


def _overlap(one: Box, other: Box) -> Box | None:
    # A mark's context names the tag that the packet arrived with, and it has only one.
    return None if one.context and other.context else one.meet(other)


def _replay(program: Program, registry: Registry, members: tuple[int, ...]) -> Context:
    applied: list[int] = []
    history: list[tuple[int, dict[int | None, Hashable]]] = [(0, {})]
    """The tag, and the last mark to translate each field, after each mark that applied."""

    def holds(fact: Hashable) -> bool:
        assert isinstance(fact, tuple)
        point, what = fact
        tag, writers = history[bisect_left(applied, program.points[point])]
        if isinstance(what, Written):
            return what.field in writers and (what.by is None or writers[what.field] in what.by)
        return bool(what == tag)

    sticky = resume = 0
    for index in members:
        mark = program.marks[index]
        if mark.stage >= resume and all(holds(fact) == wanted for fact, wanted in mark.needs):
            applied.append(index)
            written = dict.fromkeys((None, *mark.writes), mark.name) if mark.writes else {}
            history.append((mark.tag or history[-1][0], history[-1][1] | written))
            sticky, resume = mark.effect.over(sticky), max(resume, mark.resume)
    counted = tuple(program.marks[index].counted for index in applied if program.marks[index].counted)
    sticky |= Policy(matches=registry.set_id(counted), tag=history[-1][0]).pack()
    return Context(members, frozenset(filter(holds, program.facts)), sticky)
