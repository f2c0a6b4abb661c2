"""Sets of numbers as sorted, disjoint, inclusive intervals, and their form as prefixes."""

import bisect
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

from p4pf.compiler.addresses import TableEntry

T = TypeVar("T")
Spans = tuple[tuple[int, int], ...]
Prefixes = list[tuple[int, int]]
"""Values with their prefix lengths."""


def merged(intervals: Iterable[tuple[int, int]]) -> Spans:
    result: list[tuple[int, int]] = []
    for first, last in sorted(intervals):
        if result and first <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(last, result[-1][1])
        elif first <= last:
            result.append((first, last))
    return tuple(result)


def points(numbers: Iterable[int]) -> Spans:
    return merged((number, number) for number in numbers)


def holds(spans: Spans, number: int) -> bool:
    after = bisect.bisect_left(spans, (number + 1,))
    return after > 0 and number <= spans[after - 1][1]


def complement(spans: Spans, width: int) -> Spans:
    starts = (0, *(last + 1 for _, last in spans))
    ends = (*(first - 1 for first, _ in spans), (1 << width) - 1)
    return tuple((first, last) for first, last in zip(starts, ends, strict=True) if first <= last)


def intersection(one: Spans | None, other: Spans | None) -> Spans | None:
    """None stands for every number."""
    if one is None or other is None or one is other:
        return other if one is None else one
    return tuple((max(a, c), min(b, d)) for a, b in one for c, d in other if a <= d and c <= b)


@lru_cache(maxsize=1024)
def runs(mask: int) -> Spans:
    """The positions of a mask's set bits."""
    return points(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def prefixes(spans: Spans, width: int) -> Prefixes:
    """The fewest disjoint prefixes that cover exactly `spans`."""
    found = []
    for first, last in spans:
        while first <= last:
            free = (last - first + 1).bit_length() - 1
            if first:
                free = min(free, (first & -first).bit_length() - 1)
            found.append((first, width - free))
            first += 1 << free
    return found


def longest_match(prefixes: Iterable[tuple[int, int, T]]) -> dict[T, Spans]:
    """Where each value is that of the innermost of nested intervals. Of two equal ones, the later counts."""
    found: dict[T, list[tuple[int, int]]] = {}
    around: list[tuple[int, T]] = []
    cursor = 0

    def advance(end: int) -> None:
        nonlocal cursor
        while around and cursor < end:
            last, value = around[-1]
            if cursor <= last:
                found.setdefault(value, []).append((cursor, min(last, end - 1)))
                cursor = min(last + 1, end)
            if cursor > last:
                around.pop()
        cursor = end

    for first, last, value in sorted(prefixes, key=lambda each: (each[0], -each[1])):
        advance(first)
        around.append((last, value))
    advance(1 << 128)
    return {value: merged(intervals) for value, intervals in found.items()}


def table_spans(entries: Iterable[TableEntry], family: int) -> Spans:
    """The addresses of one family that a table holds."""
    own = ((each.value, each.prefix.last, each.negated) for each in entries if each.family == family)
    return longest_match(own).get(False, ())
