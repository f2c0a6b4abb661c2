"""Sets of numbers as sorted intervals: addresses, ports, interface ids."""

import bisect
from collections.abc import Iterable, Iterator
from typing import TypeVar

from p4pf.compiler.rules import TableEntry

T = TypeVar("T")


class Spans:
    """Inclusive, sorted intervals that neither overlap nor touch."""

    __slots__ = ("_hash", "firsts", "lasts")

    def __init__(self, intervals: Iterable[tuple[int, int]] = ()) -> None:
        self.firsts: list[int] = []
        self.lasts: list[int] = []
        for first, last in sorted(intervals):
            if self.lasts and first <= self.lasts[-1] + 1:
                self.lasts[-1] = max(self.lasts[-1], last)
            elif first <= last:
                self.firsts.append(first)
                self.lasts.append(last)
        self._hash = hash((tuple(self.firsts), tuple(self.lasts)))

    @classmethod
    def of(cls, numbers: Iterable[int]) -> "Spans":
        return cls((number, number) for number in numbers)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans) and (self.firsts, self.lasts) == (other.firsts, other.lasts)

    def __bool__(self) -> bool:
        return bool(self.firsts)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.firsts, self.lasts, strict=True)

    def __contains__(self, number: int) -> bool:
        index = bisect.bisect_right(self.firsts, number)
        return index > 0 and number <= self.lasts[index - 1]

    @property
    def single(self) -> bool:
        return len(self.firsts) == 1 and self.firsts == self.lasts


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
    return {value: Spans(intervals) for value, intervals in found.items()}


def table_spans(entries: Iterable[TableEntry], family: int) -> Spans:
    """The addresses of one family that a table holds."""
    own = ((each.value, each.prefix.last, each.negated) for each in entries if each.family == family)
    return longest_match(own).get(False, Spans())
