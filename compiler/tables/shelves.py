"""Which rules go in which group, and on which of its shelves.

While they fit, each group takes the next 2,048 in winning order. Past that, a group cuts the values of one
parameter into ranges, and has a shelf for each, with the rules that accept some value in it.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from p4pf.compiler.spans import prefixes
from p4pf.compiler.tables import index, layout
from p4pf.compiler.tables.boxes import Box
from p4pf.compiler.tables.groups import Lookups, Sieve
from p4pf.compiler.tables.index import Index
from p4pf.compiler.tables.layout import NoRoom, Stage
from p4pf.p4src.generated.layout import Shelves


class Shelf(NamedTuple):
    group: int
    number: int
    ranks: Sequence[int]
    """Those of its boxes in winning order, by bit."""
    sieve: Sieve


class Arrangement(NamedTuple):
    shelves: list[Shelf]
    indexes: list[Index]

    @property
    def groups(self) -> int:
        return self.shelves[-1].group + 1


class _Cut(NamedTuple):
    stage: Stage
    shelves: list[tuple[int, list[int]]]
    """The first value of each, and its ranks."""
    left: list[int]


def arrange(boxes: Sequence[Box], shelves: int) -> Arrangement:
    """Raises NoRoom. `shelves` is the most that a group can have."""
    if (plain := _in_order(boxes)) is not None:
        best = index.best_index([each.sieve for each in plain])
        return Arrangement(plain, [best] if best else [])
    if shelves == 1:
        raise NoRoom
    left, size = list(range(len(boxes))), layout.GROUP_RULES
    cuts: list[_Cut] = []
    while len(left) > (layout.GROUPS - len(cuts)) * size:
        if len(cuts) == layout.GROUPS - 1:
            raise NoRoom
        cuts.append(_best_cut(boxes, left, shelves))
        left = cuts[-1].left
    groups = [[ranks for _, ranks in cut.shelves] for cut in cuts]
    groups += ([left[start : start + size]] for start in range(0, len(left), size))
    found = [
        Shelf(group, number, ranks, _sieve(boxes, ranks))
        for group, own in enumerate(groups)
        for number, ranks in enumerate(own)
    ]
    return Arrangement(found, [_index(stage, cuts) for stage in dict.fromkeys(cut.stage for cut in cuts)])


def _sieve(boxes: Sequence[Box], ranks: Sequence[int]) -> Sieve:
    return Sieve({bit: boxes[rank] for bit, rank in enumerate(ranks)})


def _in_order(boxes: Sequence[Box]) -> list[Shelf] | None:
    shelves: list[Shelf] = []
    start = 0
    while start < len(boxes):
        if len(boxes) - start > (layout.GROUPS - len(shelves)) * layout.GROUP_RULES:
            return None
        ranks = range(start, min(len(boxes), start + layout.GROUP_RULES))
        while not (sieve := _sieve(boxes, ranks)).fits:
            ranks = ranks[: len(ranks) * 3 // 4]
        shelves.append(Shelf(len(shelves), 0, ranks, sieve))
        start = ranks.stop
    return shelves


def _best_cut(boxes: Sequence[Box], ranks: list[int], most: int) -> _Cut:
    cuts: list[_Cut] = []
    for stage in index.STAGES:
        cuts.append(_cut(boxes, ranks, stage, most))
        # The default rule needs one more group in any case.
        if len(cuts[-1].left) <= layout.GROUP_RULES:
            break
    return min(cuts, key=lambda cut: len(cut.left))


def _cut(boxes: Sequence[Box], ranks: list[int], stage: Stage, most: int) -> _Cut:
    """At most half of a shelf is copies of rules that reach into it from the one before."""
    size = layout.GROUP_RULES
    tested = ((getattr(boxes[rank], stage.name), rank) for rank in ranks)
    hulls = sorted((spans[0][0], spans[-1][1], rank) for spans, rank in tested if spans)
    firsts = [first for first, _, _ in hulls]
    shelves: list[tuple[int, list[int]]] = []
    current: list[tuple[int, int, int]] = []
    start, full_until = 0, -1
    for hull in hulls:
        first, last, _ = hull
        if first <= full_until or bisect_right(firsts, last) - bisect_right(firsts, first) > size:
            continue
        if len(current) == size:
            if len(shelves) == most - 1:
                break
            reaching = [each for each in current if each[1] >= first]
            if len(reaching) > size // 2:
                full_until = sorted(each[1] for each in reaching)[-(size // 2) - 1]
                continue
            shelves.append((start, sorted(rank for own, _, rank in current if own < first)))
            start, current = first, reaching
        current.append(hull)
    shelves.append((start, sorted(rank for _, _, rank in current)))
    placed = {rank for _, own in shelves for rank in own}
    return _Cut(stage, shelves, [rank for rank in ranks if rank not in placed])


def _index(stage: Stage, cuts: list[_Cut]) -> Index:
    starts = {
        group: [first for first, _ in cut.shelves] for group, cut in enumerate(cuts) if cut.stage is stage
    }
    # No entry may span both families, whose border is the middle of an address's values.
    borders = sorted({1 << stage.width - 1, 1 << stage.width}.union(*starts.values()))
    found = []
    for first, end in pairwise(borders):
        chosen = Shelves(
            **{f"group{n}": bisect_right(own, first) - 1 << 2 for n, own in starts.items()}
        ).pack()
        found += [(*prefix, chosen) for prefix in prefixes(((first, end - 1),), stage.width) if chosen]
    return Index(stage, Lookups.of_prefixes(stage, found), shelves=True)
