"""The addresses of a pool, in the row from which the switch and the controller both choose."""

from __future__ import annotations

import bisect
import hashlib
import itertools
from typing import NamedTuple

from p4pf.compiler.addresses import TableRef
from p4pf.compiler.aligned import align
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.hooks import pool_members
from p4pf.compiler.evaluator.registry import RuleRef
from p4pf.compiler.rules import Pool
from p4pf.compiler.spans import complement, intersection, longest_match, merged

_WORD = 1 << 64


class Target(NamedTuple):
    address: int
    interface: str | None = None


class Run(NamedTuple):
    """Consecutive addresses, each of which has as many places as its weight."""

    first: int
    size: int
    weight: int
    interface: str | None


class Members:
    def __init__(self, configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> None:
        self.entries = pool_members(configuration, ref, pool, family)
        # A table's negated entries cut addresses out of larger prefixes.
        holes = merged(
            span
            for member in pool.addresses
            if isinstance(member.address, TableRef)
            for span in longest_match(
                (each.value, each.prefix.last, each.negated)
                for each in configuration.table(ref.path, member.address.name).addresses
                if each.family == family
            ).get(True, ())
        )
        allowed = complement(holes, 128) if holes else None
        self.runs = [
            Run(first, last - first + 1, entry.weight or 1, entry.interface)
            for entry in self.entries
            for first, last in intersection(((entry.value, entry.prefix.last),), allowed) or ()
        ]
        # The place of each run, and then the end.
        self.starts = [0, *itertools.accumulate(run.size * run.weight for run in self.runs)]
        self.length = self.starts[-1]

    def at(self, place: int) -> tuple[Target, int]:
        """The address at a place in the row, and its weight."""
        index = bisect.bisect_right(self.starts, place) - 1
        run = self.runs[index]
        return Target(run.first + (place - self.starts[index]) // run.weight, run.interface), run.weight

    def find(self, address: int) -> Target | None:
        runs = (run for run in self.runs if 0 <= address - run.first < run.size)
        return next((Target(address, run.interface) for run in runs), None)

    def hashed(self, family: int, source: int, multiplier: int) -> int:
        """The place that source-hash gives a source. Mirrors p4src/stages/translate.p4."""
        product = (align(family, source) * multiplier >> 128) % _WORD
        return (product ^ product >> 32) * 0x9E3779B97F4A7C15 % _WORD * self.length >> 64


def hash_multiplier(key: bytes) -> int:
    return int.from_bytes(hashlib.blake2s(key, digest_size=24).digest()) | 1
