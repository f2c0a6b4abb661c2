"""Choosing an address from a pool."""

from __future__ import annotations

from collections.abc import Iterator

from p4pf.compiler.addresses import TableRef
from p4pf.compiler.evaluator import Configuration, RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.evaluator.members import Members, Target
from p4pf.compiler.rules import Pool, PoolType
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.sources import NodeKey, Sources


class Pools:
    def __init__(self, sources: Sources, allocator: Allocator) -> None:
        self._sources = sources
        self._allocator = allocator
        self._configuration: Configuration | None = None
        self._members: dict[tuple[RuleRef, str, int], tuple[object, Members]] = {}

    def targets(
        self, configuration: Configuration, ref: RuleRef, purpose: str, pool: Pool, flow: Flow
    ) -> Iterator[Target]:
        """The pool's choice for a flow, then the addresses that may stand in if that one has no port left.

        Under af-to, `flow` has its old family and source, and its converted destination.
        """
        members = self.members(configuration, ref, purpose, pool, ref.rule.af_to or flow.family)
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

    def members(
        self, configuration: Configuration, ref: RuleRef, purpose: str, pool: Pool, family: int
    ) -> Members:
        if configuration is not self._configuration:
            self._configuration = configuration
            loaded = configuration.registry.rule
            self._members = {key: each for key, each in self._members.items() if loaded(key[0].id) is key[0]}
            self._allocator.forget_unloaded(configuration.registry)
        # A change to another table must not cost a walk through this pool's.
        names = (each.address.name for each in pool.addresses if isinstance(each.address, TableRef))
        tables = [configuration.table(ref.path, name).addresses for name in names]
        key, basis = (ref, purpose, family), (configuration.network, tables)
        known, members = self._members.get(key, (None, None))
        if members is None or known != basis:
            members = Members(configuration, ref, pool, family)
        self._members[key] = basis, members
        return members
