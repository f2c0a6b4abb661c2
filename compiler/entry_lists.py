"""Lists of table entries, held as arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Family, Prefix, TableEntry
from p4pf.compiler.prefix_keys import NO_KEYS, Code, Keys

Standings = NDArray[np.int8]
"""What each of some prefixes is in a table."""
ABSENT, LISTED, NEGATED = 0, 1, -1

Places = NDArray[np.intp]


def code_of(prefix: Prefix | TableEntry) -> Code:
    return prefix_keys.code_of(prefix.family, prefix.value, prefix.length)


def entry_of(code: Code, negated: bool = False) -> TableEntry:
    if code >> 136 == 4:
        return TableEntry(Family.INET, code >> 104 & 0xFFFFFFFF, code & 0xFF, negated)
    return TableEntry(Family.INET6, code >> 8 & (1 << 128) - 1, code & 0xFF, negated)


def has_details(entry: TableEntry) -> bool:
    """Whether its key and its standing leave something out."""
    return entry.weight is not None or entry.interface is not None or entry.origin is not None


class EntryList(Sequence[TableEntry]):
    """Immutable, and equal to a list or tuple of the same entries."""

    __slots__ = ("_groups", "details", "keys", "standings")

    def __init__(self, keys: Keys, standings: Standings, details: Mapping[int, TableEntry]) -> None:
        self.keys, self.standings = keys, standings
        self.details = details
        """The entries that `has_details`, by their place."""
        self._groups: tuple[Places, NDArray[np.bool_]] | None = None

    @classmethod
    def of(cls, entries: Iterable[TableEntry]) -> EntryList:
        if isinstance(entries, EntryList):
            return entries
        listed = list(entries)
        return cls(
            prefix_keys.from_codes(map(code_of, listed)),
            np.array([NEGATED if entry.negated else LISTED for entry in listed], np.int8),
            {place: entry for place, entry in enumerate(listed) if has_details(entry)},
        )

    @classmethod
    def joined(cls, parts: Iterable[EntryList]) -> EntryList:
        filled = [part for part in parts if part]
        if len(filled) < 2:
            return filled[0] if filled else NO_ENTRIES
        details, start = dict[int, TableEntry](), 0
        for part in filled:
            details.update((start + place, entry) for place, entry in part.details.items())
            start += len(part)
        keys = prefix_keys.joined(part.keys for part in filled)
        return cls(keys, np.concatenate([part.standings for part in filled]), details)

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[TableEntry]:
        for place, (code, standing) in enumerate(prefix_keys.pairs(self.keys, self.standings)):
            yield self.details.get(place) or entry_of(code, standing == NEGATED)

    @overload
    def __getitem__(self, index: int) -> TableEntry: ...
    @overload
    def __getitem__(self, index: slice) -> EntryList: ...
    def __getitem__(self, index: int | slice) -> TableEntry | EntryList:
        if isinstance(index, slice):
            return self.take(np.arange(*index.indices(len(self))))
        place = range(len(self))[index]
        (code,) = prefix_keys.to_codes(self.keys[place : place + 1])
        return self.details.get(place) or entry_of(code, self.standings.item(place) == NEGATED)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, EntryList | list | tuple):
            return NotImplemented
        other = EntryList.of(other)
        return (
            np.array_equal(self.keys, other.keys)
            and np.array_equal(self.standings, other.standings)
            and all(self[place] == other[place] for place in {*self.details, *other.details})
        )

    def __hash__(self) -> int:
        return hash((len(self), self.keys[:64].tobytes()))

    def __repr__(self) -> str:
        return f"EntryList.of({list(self)})"

    def take(self, places: Places) -> EntryList:
        details = {}
        if self.details:
            found = np.flatnonzero(np.isin(places, np.fromiter(self.details, np.intp)))
            details = {
                new: self.details[old]
                for new, old in zip(found.tolist(), places[found].tolist(), strict=True)
            }
        return EntryList(self.keys[places], self.standings[places], details)

    def groups(self) -> tuple[Places, NDArray[np.bool_]]:
        """The places in the order of their keys, and which of those are the first for their key."""
        if self._groups is None:
            order, first = np.arange(len(self)), np.ones(len(self), np.bool_)
            if not prefix_keys.ascend(self.keys):
                order = prefix_keys.order(self.keys)
                keys = self.keys[order]
                first[1:] = keys[1:] != keys[:-1]
            self._groups = order, first
        return self._groups

    def once(self, chosen: Places) -> EntryList:
        """Each prefix where it first is. `chosen` has the entry to stand there, in the order of the keys."""
        order, first = self.groups()
        kept = np.zeros(len(self), np.bool_)
        kept[firsts := order[first]] = True
        ranks, places = (np.cumsum(kept) - 1)[firsts], np.empty_like(chosen)
        places[ranks] = chosen
        result = self.take(places)
        result._groups = ranks, np.ones(len(ranks), np.bool_)
        return result

    def distinct(self, last: bool = False) -> EntryList:
        """Sorted, with the first entry for each prefix, or the last."""
        order, first = self.groups()
        return self.take(order[np.roll(first, -1) if last else first])

    def columns(self) -> tuple[Keys, Standings, dict[Code, TableEntry]]:
        """Of a sorted and distinct list, what `AddressSet.updated` takes."""
        return self.keys, self.standings, {code_of(entry): entry for entry in self.details.values()}


NO_ENTRIES = EntryList(NO_KEYS, np.empty(0, np.int8), {})
