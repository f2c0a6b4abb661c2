"""What the -T commands do with each address, in pfctl's letters, and the ages that `expire` goes by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.evaluator import AddressSet

Key = tuple[int, int, int]


def key_of(entry: TableEntry) -> Key:
    return entry.family, entry.value, entry.length


class Mark(NamedTuple):
    """Added, Changed, Deleted, Matched, X for a duplicate, Y for a conflict, Zeroed, or a space."""

    letter: str
    entry: TableEntry
    match: TableEntry | None = None


@dataclass(frozen=True, slots=True)
class Ages:
    """When a table and its entries were made or last cleared, in seconds since the epoch."""

    cleared: float
    filled: float
    """The time of every entry that is not in `later`."""
    later: Mapping[Key, float] = field(default_factory=dict)

    def of(self, entry: TableEntry) -> float:
        return self.later.get(key_of(entry), self.filled)

    def after(self, old: AddressSet, marks: Sequence[Mark], now: float) -> Ages:
        if not old:
            return Ages(self.cleared, now)
        later = dict(self.later)
        for letter, entry, _ in marks:
            if letter == "D":
                later.pop(key_of(entry), None)
            elif letter in "ACZ":
                later[key_of(entry)] = now
        return replace(self, later=later)


Edits = Mapping[Key, int]
"""The prefixes in which a table differs from its definition, each with the `_standing` that it has there."""


def _standing(entry: TableEntry | None) -> int:
    return 0 if entry is None else -1 if entry.negated else 1


def edited(edits: Edits, old: AddressSet, marks: Sequence[Mark]) -> Edits:
    result = dict(edits)
    for letter, entry, _ in marks:
        if letter in "ACD":
            defined = result.setdefault(key_of(entry), _standing(old.get(entry)))
            if defined == _standing(None if letter == "D" else entry):
                del result[key_of(entry)]
    return result


def merged(
    defined: Sequence[TableEntry], old: AddressSet, edits: Edits | None
) -> tuple[list[TableEntry], Edits]:
    """A new definition with the edits of the old table made again. With None, all its entries are edits."""
    given, held = ({key_of(entry): entry for entry in entries} for entries in (defined, old))
    still = {
        key: standing
        for key in (held if edits is None else edits)
        if (standing := _standing(given.get(key))) != _standing(held.get(key))
    }
    entries = [entry for entry in defined if key_of(entry) not in still]
    return entries + [held[key] for key in still if key in held], still


def listing(addresses: AddressSet) -> list[TableEntry]:
    """In pfctl's order: by address, the longer prefix first."""
    return sorted(addresses, key=lambda entry: (entry.family, entry.value, -entry.length))


def tally(marks: Iterable[Mark]) -> dict[str, int]:
    letters = Counter(mark.letter for mark in marks)
    names = {"added": "A", "deleted": "D", "changed": "C", "matched": "M", "cleared": "Z"}
    return {name: letters[letter] for name, letter in names.items()}


def applied(addresses: AddressSet, marks: Sequence[Mark]) -> AddressSet:
    put = [mark.entry for mark in marks if mark.letter in "AC"]
    gone = [mark.entry for mark in marks if mark.letter == "D"]
    return addresses.changed(put, gone) if put or gone else addresses


def _once(marks: Iterable[Mark], letters: str) -> list[Mark]:
    """Mark as duplicates all but the first of a prefix's marks that have one of `letters`."""
    seen: set[Key] = set()
    result = []
    for mark in marks:
        counts = mark.letter in letters
        result.append(Mark("X", mark.entry) if counts and key_of(mark.entry) in seen else mark)
        if counts:
            seen.add(key_of(mark.entry))
    return result


def _compare(addresses: AddressSet, entry: TableEntry, absent: str, same: str, opposite: str) -> Mark:
    old = addresses.get(entry)
    return Mark(absent if old is None else same if old.negated == entry.negated else opposite, entry)


def _add(addresses: AddressSet, entries: Sequence[TableEntry]) -> list[Mark]:
    return _once((_compare(addresses, entry, "A", " ", "Y") for entry in entries), "A")


def _delete(addresses: AddressSet, entries: Sequence[TableEntry]) -> list[Mark]:
    return _once((_compare(addresses, entry, " ", "D", "Y") for entry in entries), "D")


def _replace(addresses: AddressSet, entries: Sequence[TableEntry]) -> list[Mark]:
    marks = _once((_compare(addresses, entry, "A", " ", "C") for entry in entries), "A C")
    kept = set(map(key_of, entries))
    return marks + [Mark("D", entry) for entry in addresses if key_of(entry) not in kept]


def _zero(addresses: AddressSet, entries: Sequence[TableEntry]) -> list[Mark]:
    return [_compare(addresses, entry, " ", "Z", "Z") for entry in entries]


def _test(addresses: AddressSet, entries: Sequence[TableEntry]) -> list[Mark]:
    found = ((entry, addresses.lookup(entry.family, entry.value)) for entry in entries)
    return [Mark("M" if hit and not hit.negated else " ", entry, hit) for entry, hit in found]


COMMANDS: dict[str, Callable[[AddressSet, Sequence[TableEntry]], list[Mark]]] = {
    "add": _add,
    "delete": _delete,
    "replace": _replace,
    "zero": _zero,
    "test": _test,
}
