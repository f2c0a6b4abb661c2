"""The addresses of a pool."""

from __future__ import annotations

import bisect
import itertools
from typing import NamedTuple

from p4pf.compiler.addresses import Family, TableEntry, TableRef
from p4pf.compiler.evaluator import Configuration, RuleRef, pool_members
from p4pf.compiler.rules import Pool


class Target(NamedTuple):
    address: int
    interface: str | None = None


class Members:
    """A pool's addresses in a row, each as often as its weight."""

    def __init__(self, configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> None:
        self.entries = pool_members(configuration, ref, pool, family)
        self._tables = [
            configuration.table(ref.path, member.address.name).addresses
            for member in pool.addresses
            if isinstance(member.address, TableRef)
        ]
        self._family = family
        self._ends = list(itertools.accumulate(_size(entry) * (entry.weight or 1) for entry in self.entries))
        self.length = self._ends[-1] if self._ends else 0

    def at(self, place: int) -> tuple[Target, int]:
        """The address at a place in the row, and its weight."""
        index = bisect.bisect_right(self._ends, place)
        entry = self.entries[index]
        weight = entry.weight or 1
        offset = (place - (self._ends[index - 1] if index else 0)) // weight
        return Target(entry.value + offset, entry.interface), weight

    def excludes(self, address: int) -> bool:
        """Whether a table's negated entry cuts the address out of a larger prefix."""
        found = (table.lookup(self._family, address) for table in self._tables)
        return any(entry is not None and entry.negated for entry in found)

    def find(self, address: int) -> Target | None:
        for entry in self.entries:
            if 0 <= address - entry.value < _size(entry) and not self.excludes(address):
                return Target(address, entry.interface)
        return None


def _size(entry: TableEntry) -> int:
    return 1 << Family(entry.family).bits - entry.length
