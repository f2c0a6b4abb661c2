"""Choosing an address from a pool, and a free port to go with it."""

from __future__ import annotations

import bisect
import hashlib
import itertools
import random
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from p4pf.compiler.evaluator import Configuration, RuleRef, pool_members
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.rules import Family, Pool, PoolType, TableEntry, TableRef
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.precedent import Precedent
from p4pf.controller.state.sources import NodeKey, Sources

# How many of a pool's addresses are tried for a free port, and weighed for least-states.
MOST_TRIED = 256
RANDOM_PORT_TRIES = 16
MOST_SCARCE = 1024  # remote ends whose few free ports are remembered
ICMP_IDS = (1, 65535)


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


class Pools:
    def __init__(self, sources: Sources, taken: Container[int], entropy: random.Random) -> None:
        self._sources = sources
        self._taken = taken
        self._entropy = entropy
        self._scarce: dict[
            int, dict[range, set[int]]
        ] = {}  # by a reply's key less its port: what may be free
        self._key = entropy.randbytes(16)
        self.precedent: Precedent | None = None  # for the packet in hand
        self._configuration: Configuration | None = None
        self._members: dict[tuple[int, str, int], Members] = {}
        self._turns: dict[tuple[int, str], int] = {}
        # States by rule, purpose and address, for least-states.
        self.load: Counter[tuple[int, str, int]] = Counter()

    def targets(
        self, configuration: Configuration, ref: RuleRef, purpose: str, pool: Pool, flow: Flow
    ) -> Iterator[Target]:
        """The pool's choice for a flow, then the addresses that may stand in if that one has no port left."""
        members = self._members_of(configuration, ref, purpose, pool, flow.family)
        if not members.length:
            return
        if pool.sticky:
            node = self._sources.get(NodeKey(purpose, ref.id, flow.family, flow.src))
            if node and node.sticky_address is not None and (target := members.find(node.sticky_address)):
                yield target
                return
        if pool.type is PoolType.BITMASK:
            first = members.entries[0]
            yield Target(graft(first, flow.dst if purpose == "rdr" else flow.src), first.interface)
            return
        if self.precedent is not None and purpose != "route":
            wanted = self.precedent.leaves_as
            if target := members.find(wanted.dst if purpose == "rdr" else wanted.src):
                yield target
        for place in self._places(ref, purpose, pool, flow, members):
            target, _ = members.at(place)
            if not members.excludes(target.address):
                self._turns[ref.id, purpose] = place + 1
                yield target
                if pool.type in (None, PoolType.SOURCE_HASH):
                    return

    def _members_of(
        self, configuration: Configuration, ref: RuleRef, purpose: str, pool: Pool, family: int
    ) -> Members:
        if configuration is not self._configuration:
            self._configuration = configuration
            self._members.clear()
            self._turns = {
                key: turn for key, turn in self._turns.items() if configuration.registry.rule(key[0])
            }
        key = ref.id, purpose, family
        if key not in self._members:
            self._members[key] = Members(configuration, ref, pool, family)
        return self._members[key]

    def _places(self, ref: RuleRef, purpose: str, pool: Pool, flow: Flow, members: Members) -> Iterator[int]:
        if pool.type is PoolType.RANDOM:
            start = self._entropy.randrange(members.length)
        elif pool.type is PoolType.SOURCE_HASH:
            start = int.from_bytes(hashlib.blake2s(flow.src.to_bytes(16), key=pool.key or self._key).digest())
        else:
            start = self._turns.get((ref.id, purpose), 0) if pool.type else 0
        places = ((start + step) % members.length for step in range(min(members.length, MOST_TRIED)))
        if pool.type is not PoolType.LEAST_STATES:
            return places

        def burden(place: int) -> float:
            target, weight = members.at(place)
            return self.load[ref.id, purpose, target.address] / weight

        return iter(sorted(places, key=burden))

    def free_port(self, flow: Flow, ports: tuple[int, int] | None) -> int | None:
        """A source port whose replies no session expects, given a flow with its new source address."""
        if ports is None:
            return None if key_of(flow.reverse()) in self._taken else flow.sport
        # In the reply's key, that port is the lowest sixteen bits.
        base = key_of(flow._replace(sport=0).reverse())
        first, count = ports[0], ports[1] - ports[0] + 1
        if self.precedent is not None:
            port = self.precedent.leaves_as.sport
            if first <= port < first + count and base | port not in self._taken:
                return port
        for _ in range(RANDOM_PORT_TRIES):
            if base | (port := first + self._entropy.randrange(count)) not in self._taken:
                return port
        return self._scarce_port(base, range(first, first + count))

    def _scarce_port(self, base: int, ports: range) -> int | None:
        """A range is searched only once. A flood that has used it up would otherwise take all our time."""
        if base not in self._scarce and len(self._scarce) >= MOST_SCARCE:
            del self._scarce[next(iter(self._scarce))]
        ranges = self._scarce.setdefault(base, {})
        free = ranges[ports] = {port for port in ranges.get(ports, ports) if base | port not in self._taken}
        return self._entropy.choice(sorted(free)) if free else None

    def release(self, key: int) -> None:
        """Note that a session no longer has this key."""
        port = key & 0xFFFF
        for ports, free in self._scarce.get(key - port, {}).items():
            if port in ports:
                free.add(port)
