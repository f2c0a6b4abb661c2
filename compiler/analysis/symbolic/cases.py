"""A value that depends on the packet."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from oxidd.bcdd import BCDDFunction

Packets = BCDDFunction
T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)


def add_to(sets: dict[T, Packets], key: T, packets: Packets) -> None:
    if packets.satisfiable():
        sets[key] = sets[key] | packets if key in sets else packets


class Cases(Generic[T]):
    """Each value with the packets that have it. The sets are disjoint and not empty. Immutable."""

    __slots__ = ("sets",)

    def __init__(self, pairs: Iterable[tuple[T, Packets]] = ()) -> None:
        self.sets: dict[T, Packets] = {}
        for value, packets in pairs:
            add_to(self.sets, value, packets)

    def only(self, packets: Packets) -> "Cases[T]":
        return Cases((value, own & packets) for value, own in self.sets.items())

    def put(self, packets: Packets, value: T) -> "Cases[T]":
        return self.replace(packets, Cases([(value, packets)]))

    def replace(self, packets: Packets, other: "Cases[T]") -> "Cases[T]":
        """The values of `other` for these packets, and its own for the rest."""
        if not packets.satisfiable():
            return self
        return Cases([*self.only(~packets).sets.items(), *other.only(packets).sets.items()])

    def under(self, other: "Cases[T]") -> "Cases[T]":
        """The values of `other` where that has any."""
        found = self
        for value, packets in other.sets.items():
            found = found.put(packets, value)
        return found

    def map(self, function: Callable[[T], U]) -> "Cases[U]":
        return Cases((function(value), packets) for value, packets in self.sets.items())

    def change(self, packets: Packets, function: Callable[[T], T]) -> "Cases[T]":
        return self.replace(packets, self.only(packets).map(function))

    def combine(self, other: "Cases[T]", function: Callable[[T, T], T]) -> "Cases[T]":
        return Cases(
            (function(first, second), own & others)
            for first, own in self.sets.items()
            for second, others in other.sets.items()
        )
