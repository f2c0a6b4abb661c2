"""What the -T commands do with each address, in pfctl's letters, and the ages that `expire` goes by."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.entry_lists import ABSENT, NO_ENTRIES, EntryList, Standings
from p4pf.compiler.evaluator import AddressSet
from p4pf.compiler.prefix_keys import Keys
from p4pf.compiler.prefix_maps import PrefixMap

Letters = NDArray[np.uint8]


class Mark(NamedTuple):
    """Added, Changed, Deleted, Matched, X for a duplicate, Y for a conflict, Zeroed, or a space."""

    letter: str
    entry: TableEntry
    match: TableEntry | None = None


class Effect(NamedTuple):
    """The prefixes that a command adds, changes, deletes or zeroes, sorted, and their standings."""

    after: EntryList
    before: Standings


@dataclass(frozen=True, slots=True, eq=False)
class Marks:
    """A `Mark` for each of many entries."""

    letters: Letters
    entries: EntryList
    tested: AddressSet | None = None
    """Where their matches are."""

    @classmethod
    def all(cls, letter: str, entries: EntryList) -> Marks:
        return cls(np.full(len(entries), ord(letter), np.uint8), entries)

    def __len__(self) -> int:
        return len(self.letters)

    def __iter__(self) -> Iterator[Mark]:
        for letter, entry in zip(self.letters.tobytes().decode(), self.entries, strict=True):
            yield Mark(letter, entry, self.tested.lookup(entry.family, entry.value) if self.tested else None)

    def only(self, letters: str, most: int | None = None) -> Marks:
        """Those that have one of some letters, or the first so many of them."""
        places = np.flatnonzero(_among(self.letters, letters))[:most]
        return self if len(places) == len(self) else Marks(self.letters[places], self.entries.take(places))

    def tally(self) -> dict[str, int]:
        names = {"added": "A", "deleted": "D", "changed": "C", "matched": "M", "cleared": "Z"}
        return {name: int(np.count_nonzero(self.letters == ord(letter))) for name, letter in names.items()}

    def effect(self) -> Effect:
        marks = self.only("ACDZ")
        order, first = marks.entries.groups()
        letters, entries = marks.letters[order[first]], marks.entries.take(order[first])
        before, after = entries.standings.copy(), entries.standings.copy()
        before[letters == ord("A")], after[letters == ord("D")] = ABSENT, ABSENT
        before[letters == ord("C")] *= -1
        details = {place: entry for place, entry in entries.details.items() if after[place]}
        return Effect(EntryList(entries.keys, after, details), before)


NO_MARKS = Marks.all(" ", NO_ENTRIES)


def _among(letters: Letters, wanted: str) -> NDArray[np.bool_]:
    table = np.zeros(128, np.bool_)
    table[list(wanted.encode())] = True
    return table[letters]


def applied(addresses: AddressSet, effect: Effect) -> AddressSet:
    changed = effect.after.take(np.flatnonzero(effect.after.standings != effect.before))
    return addresses.updated(*changed.columns()) if changed else addresses


NO_TIMES = PrefixMap(np.float64("-inf"))


@dataclass(frozen=True, slots=True)
class Ages:
    """When a table and its entries were made or last cleared, in seconds since the epoch."""

    cleared: float
    filled: float
    """The time of every entry that is not in `others`."""
    others: PrefixMap[np.float64] = NO_TIMES

    def at(self, keys: Keys) -> NDArray[np.float64]:
        times = self.others.at(keys)
        return np.where(times == self.others.absent, self.filled, times)

    def after(self, effect: Effect, new: AddressSet, now: float) -> Ages:
        keys, stay = effect.after.keys, effect.after.standings != ABSENT
        if 2 * np.count_nonzero(stay) < len(new):
            return replace(self, others=self.others.updated(keys, np.where(stay, now, NO_TIMES.absent)))
        # Most entries now have this time, so the rest are the exceptions.
        rest = prefix_keys.without(new.keys, keys.compress(stay))
        return Ages(self.cleared, now, NO_TIMES.updated(rest, self.at(rest)))


Edits = PrefixMap[np.int8]
"""The prefixes in which a table differs from its definition, each with the standing that it has there."""
NO_EDITS = PrefixMap(np.int8(2))


def edited(edits: Edits, effect: Effect) -> Edits:
    changed = effect.after.standings != effect.before
    keys, after = effect.after.keys.compress(changed), effect.after.standings[changed]
    defined = edits.at(keys)
    defined = np.where(defined == edits.absent, effect.before[changed], defined)
    defined[defined == after] = edits.absent
    return edits.updated(keys, defined)


def merged(defined: EntryList, old: AddressSet, edits: Edits | None) -> tuple[EntryList, Edits]:
    """A new definition with the edits of the old table made again. With None, all its entries are edits."""
    keys = old.keys if edits is None else edits.arrays()[0]
    if not len(keys):
        return defined, NO_EDITS
    given = AddressSet(defined).standings.at(keys)
    still = given != old.standings.at(keys)
    keys = keys.compress(still)
    unedited = defined.take(np.flatnonzero(~prefix_keys.among(defined.keys, keys)))
    return EntryList.joined([unedited, old.entries(keys)]), NO_EDITS.updated(keys, given[still])


def listing(addresses: AddressSet) -> EntryList:
    """In pfctl's order: by address, the longer prefix first."""
    entries = addresses.entries()
    return entries.take(prefix_keys.order(entries.keys, longest_first=True))


def _compare(addresses: AddressSet, entries: Sequence[TableEntry], outcomes: str, once: str = "") -> Marks:
    """`outcomes` are the letters for an entry that is absent, the same, and opposite.

    Of a prefix's marks that have a letter in `once`, all but the first are duplicates.
    """
    entries = EntryList.of(entries)
    order, first = entries.groups()
    keys, letters = entries.keys[order], np.empty(len(entries), np.uint8)
    agreement = addresses.standings.at(keys) * entries.standings[order]
    letters[order] = np.frombuffer(outcomes.encode(), np.uint8)[agreement]
    if not first.all():
        counted = _among(letters[order], once)
        prefixes = np.cumsum(first)[counted]
        letters[order[counted][1:][prefixes[1:] == prefixes[:-1]]] = ord("X")
    return Marks(letters, entries)


def _replace(addresses: AddressSet, entries: Sequence[TableEntry]) -> Marks:
    marks = _compare(addresses, entries, "A C", once="A C")
    if np.count_nonzero(_among(marks.letters, " C")) == len(addresses):
        return marks
    gone = Marks.all(
        "D", addresses.entries(prefix_keys.without(addresses.keys, marks.entries.distinct().keys))
    )
    return Marks(np.append(marks.letters, gone.letters), EntryList.joined([marks.entries, gone.entries]))


def _test(addresses: AddressSet, entries: Sequence[TableEntry]) -> Marks:
    entries = EntryList.of(entries)
    order, letters = entries.groups()[0], np.empty(len(entries), np.uint8)
    letters[order] = np.where(addresses.holds(entries.keys[order]), ord("M"), ord(" "))
    return Marks(letters, entries, addresses)


COMMANDS: dict[str, Callable[[AddressSet, Sequence[TableEntry]], Marks]] = {
    "add": lambda addresses, entries: _compare(addresses, entries, "A Y", once="A"),
    "delete": lambda addresses, entries: _compare(addresses, entries, " DY", once="D"),
    "replace": _replace,
    "zero": lambda addresses, entries: _compare(addresses, entries, " ZZ"),
    "test": _test,
}
