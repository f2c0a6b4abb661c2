"""From an address to its class: one lookup, however many pf tables there are and however large."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.evaluator import AddressSet
from p4pf.compiler.evaluator.address_sets import EMPTY
from p4pf.compiler.prefix_keys import NO_KEYS, Keys
from p4pf.compiler.prefix_maps import PrefixMap
from p4pf.compiler.tables.layout import NotSmall

Facts = frozenset[Hashable]
Sets = Mapping[Hashable, AddressSet]
Numbers = NDArray[np.int64]

OWNER = 1 << 16
"""A prefix's value is its class, plus this for each set that has an entry for it."""
NO_PREFIXES = PrefixMap(np.int64(0), searched=True)


class Shift(NamedTuple):
    """For each of some prefixes: its class before and after a change, and whether a set has it then."""

    before: Numbers
    after: Numbers
    was: NDArray[np.bool_]
    stays: NDArray[np.bool_]

    def part(self, which: slice) -> "Shift":
        return Shift(self.before[which], self.after[which], self.was[which], self.stays[which])


_NO_SHIFT = Shift(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.bool_), np.empty(0, np.bool_))


class Revision(NamedTuple):
    classes: "Classes"
    changed: Keys
    """The prefixes in which some set differs."""
    touched: Keys
    """Those, and the others inside them."""
    shift: Shift = _NO_SHIFT
    """Of each that is touched."""


@dataclass(frozen=True, eq=False)
class Classes:
    """The class of each prefix of each set. Any other address has class 0, which is in no set."""

    sets: Sets = field(default_factory=dict)
    prefixes: PrefixMap[np.int64] = field(default_factory=lambda: NO_PREFIXES)
    facts: Mapping[int, Facts] = field(default_factory=dict)
    """The sets that hold each class."""
    sizes: Mapping[int, int] = field(default_factory=dict)
    """In prefixes."""

    def has(self, keys: Keys) -> NDArray[np.bool_]:
        return self.prefixes.at(keys).astype(np.bool_)

    def of(self, keys: Keys) -> Numbers:
        return self.prefixes.around(keys) % OWNER

    def shift(self, new: "Classes", keys: Keys) -> Shift:
        return Shift(self.of(keys), new.of(keys), self.has(keys), new.has(keys))

    def revised(
        self, sets: Sets, first: int, taken: frozenset[int] = frozenset(), most: int | None = None
    ) -> Revision:
        """A new class gets every second number from `first` on, but for those that are `taken`."""
        pairs = {
            name: (old, new)
            for name in {**self.sets, **sets}
            if (old := self.sets.get(name, EMPTY)) is not (new := sets.get(name, EMPTY))
        }
        if not pairs:
            same = (
                self
                if sets.keys() == self.sets.keys()
                else Classes(sets, self.prefixes, self.facts, self.sizes)
            )
            return Revision(same, NO_KEYS, NO_KEYS)
        if most is not None and any(abs(len(old) - len(new)) > most for old, new in pairs.values()):
            raise NotSmall
        changes = {name: new.differing(old) for name, (old, new) in pairs.items()}
        changed = prefix_keys.union(*changes.values())
        keys = prefix_keys.union(changed, self.prefixes.inside(changed))
        if most is not None and len(keys) > most:
            raise NotSmall

        before = self.prefixes.at(keys)
        owners = before // OWNER
        # Until all sets are done, a combination has a passing number: its place in `kinds`.
        known, places = _numbered(old_classes := self.of(keys))
        kinds = [self.facts.get(number, frozenset()) for number in known.tolist()]
        for name, own in changes.items():
            old, new = pairs[name]
            inner = keys if len(changes) == 1 else prefix_keys.inside(keys, own)
            owners[_places(keys, own)] += new.has(own).astype(np.int64) - old.has(own)
            at = _places(keys, inner)
            cases, inverse = _numbered(2 * places[at] + new.holds(inner))
            places[at] = len(kinds) + inverse
            kinds += [kinds[n >> 1] | {name} if n & 1 else kinds[n >> 1] - {name} for n in cases.tolist()]

        numbers = {facts: number for number, facts in self.facts.items()}
        numbers[frozenset()] = 0
        free = (number for number in count(first, 2) if number not in self.facts and number not in taken)
        table = np.zeros(len(kinds), np.int64)
        for place in np.flatnonzero(np.bincount(places)).tolist():
            if kinds[place] not in numbers:
                numbers[kinds[place]] = next(free)
            # Past the limit on classes, which the caller checks, only their count matters.
            table[place] = numbers[kinds[place]] % OWNER
        after = np.where(owners > 0, owners * OWNER + table[places], 0)
        sizes = Counter(self.sizes) + _sizes(after) - _sizes(before)
        facts = {number: each for each, number in numbers.items() if number and number % OWNER in sizes}
        facts |= {number: each for number, each in self.facts.items() if number in sizes}
        classes = Classes(sets, self.prefixes.updated(keys, after), facts, sizes)
        return Revision(classes, changed, keys, Shift(old_classes, table[places], before > 0, owners > 0))


def _places(keys: Keys, some: Keys) -> NDArray[np.intp] | slice:
    return slice(None) if len(some) == len(keys) else np.searchsorted(keys, some)


def _numbered(numbers: Numbers) -> tuple[Numbers, Numbers]:
    """Those that occur, and the place of each among them. They are small, so that takes no sorting."""
    occurs = np.bincount(numbers) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[numbers]


def _sizes(values: Numbers) -> Counter[int]:
    counts = np.bincount(values[values > 0] % OWNER)
    return Counter({number: int(counts[number]) for number in np.flatnonzero(counts).tolist()})
