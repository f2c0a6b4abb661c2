"""Choosing an address from a pool, and a free port to go with it."""

from __future__ import annotations

from collections.abc import Container, Iterator

from p4pf.compiler.evaluator import Configuration, RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.rules import Pool, PoolType
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.members import Members, Target
from p4pf.controller.state.sources import NodeKey, Sources

MOST_SCARCE = 1024  # remote ends whose few free ports are remembered
ICMP_IDS = (1, 65535)


class Pools:
    def __init__(self, sources: Sources, taken: Container[int], allocator: Allocator) -> None:
        self._sources = sources
        self._taken = taken
        self._allocator = allocator
        # By a reply's key less its port: what may be free.
        self._scarce: dict[int, dict[range, set[int]]] = {}
        self._configuration: Configuration | None = None
        self._members: dict[tuple[int, str, int], Members] = {}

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
        else:
            yield from self._allocator.addresses(ref, purpose, pool, flow, members)

    def _members_of(
        self, configuration: Configuration, ref: RuleRef, purpose: str, pool: Pool, family: int
    ) -> Members:
        if configuration is not self._configuration:
            self._configuration = configuration
            self._members.clear()
            self._allocator.forget_unloaded(configuration.registry)
        key = ref.id, purpose, family
        if key not in self._members:
            self._members[key] = Members(configuration, ref, pool, family)
        return self._members[key]

    def free_port(self, flow: Flow, ports: tuple[int, int] | None) -> int | None:
        """A source port whose replies no session expects, given a flow with its new source address."""
        if ports is None:
            return None if key_of(flow.reverse()) in self._taken else flow.sport
        # In the reply's key, that port is the lowest sixteen bits.
        base = key_of(flow._replace(sport=0).reverse())
        allowed = range(ports[0], ports[1] + 1)
        for port in self._allocator.ports(allowed):
            if base | port not in self._taken:
                return port
        return self._scarce_port(base, allowed)

    def _scarce_port(self, base: int, ports: range) -> int | None:
        """A range is searched only once. A flood that has used it up would otherwise take all our time."""
        if base not in self._scarce and len(self._scarce) >= MOST_SCARCE:
            del self._scarce[next(iter(self._scarce))]
        ranges = self._scarce.setdefault(base, {})
        free = ranges[ports] = {port for port in ranges.get(ports, ports) if base | port not in self._taken}
        return self._allocator.entropy.choice(sorted(free)) if free else None

    def release(self, key: int) -> None:
        """Note that a session no longer has this key."""
        port = key & 0xFFFF
        for ports, free in self._scarce.get(key - port, {}).items():
            if port in ports:
                free.add(port)
