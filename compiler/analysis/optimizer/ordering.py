"""Orders for a run of statements that lengthen its skip steps, or put busy rules first."""

import bisect
from collections.abc import Iterator, Mapping, Sequence

from p4pf.compiler.analysis.optimizer.layout import Piece, Run, runs, spliced
from p4pf.compiler.analysis.overlap import members
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.evaluator import RuleRef

# A walk tests the parameters in the first of these orders, but longer steps over a later one can gain more.
_SORTS = (
    ("interface", "direction", "family", "protocol", "src", "sport", "dst", "dport"),
    ("interface", "direction", "family", "protocol", "sport", "src", "dport", "dst"),
    ("interface", "direction", "family", "src", "protocol", "sport", "dst", "dport"),
    ("interface", "direction", "family", "protocol", "dst", "dport", "src", "sport"),
)
_BUSY_COUNTS = (4, 16, 64, 256)


def reorderings(subject: Subject, load: Mapping[RuleRef, int]) -> Iterator[str]:
    """Texts that mean the same. `load` says how many walks each rule decides, if that is known."""
    found = [run for run in runs(subject) if len(run.pieces) > 1]
    busy = [_busiest(run, load) for run in found]
    most = max(map(len, busy), default=0)
    plans = [(sort, 0) for sort in _SORTS]
    plans += [(sort, count) for count in {min(each, most) for each in _BUSY_COUNTS} for sort in _SORTS[:2]]
    for sort, count in dict.fromkeys(plans):
        edits = []
        for run, first in zip(found, busy, strict=True):
            order = _schedule(run, [_key(piece, sort) for piece in run.pieces], first[:count])
            for slot, piece in zip(run.pieces, (run.pieces[index] for index in order), strict=True):
                edits.append((slot.lead, slot.end, subject.text[piece.lead : piece.end]))
        yield spliced(subject.text, edits)


def _key(piece: Piece, sort: Sequence[str]) -> tuple[str, ...]:
    rule = piece.rules[0].rule
    ends = {
        "src": (rule.src.address, rule.src.negated),
        "sport": rule.src.port,
        "dst": (rule.dst.address, rule.dst.negated),
        "dport": rule.dst.port,
    }
    return tuple(repr(ends[name] if name in ends else getattr(rule, name)) for name in sort)


def _busiest(run: Run, load: Mapping[RuleRef, int]) -> list[int]:
    """For each busy `quick` statement, a mask of it and all that must precede it. Best value first."""
    needed: list[int] = []
    for index, after in enumerate(run.after):
        needed.append(1 << index)
        for other in members(after):
            needed[index] |= needed[other]
    weights = [sum(load.get(ref, 0) for ref in piece.rules if ref.rule.quick) for piece in run.pieces]
    busy = [index for index, weight in enumerate(weights) if weight]
    return [
        needed[index] for index in sorted(busy, key=lambda each: -weights[each] / needed[each].bit_count())
    ]


def _schedule(run: Run, keys: Sequence[tuple[str, ...]], first: Sequence[int]) -> list[int]:
    """The statements in `first`, then sweeps in key order over those whose predecessors are placed."""
    order, placed = list[int](), 0
    for mask in first:
        order += members(mask & ~placed)
        placed |= mask
    waiting = [(after & ~placed).bit_count() for after in run.after]
    followers: list[list[int]] = [[] for _ in keys]
    for index, after in enumerate(run.after):
        for other in members(after & ~placed):
            followers[other].append(index)
    ready = sorted(
        (key, index) for index, key in enumerate(keys) if not waiting[index] and not placed >> index & 1
    )
    key: tuple[str, ...] = ()
    while ready:
        key, index = ready.pop(bisect.bisect_left(ready, (key, 0)) % len(ready))
        order.append(index)
        for other in followers[index]:
            waiting[other] -= 1
            if not waiting[other]:
                bisect.insort(ready, (keys[other], other))
    return order
