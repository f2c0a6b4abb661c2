"""The P4 tables that say where each `dup-to` rule's copies go. They follow rules, routes and neighbors."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from p4pf.compiler.aligned import align
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Anchor, Configuration, RuleRef
from p4pf.compiler.evaluator.anchors import per_anchor
from p4pf.compiler.evaluator.copies import copy_hop
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.network import Network
from p4pf.compiler.topology import Hop, Topology
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.net.neighbors import Neighbors
from p4pf.p4src.generated import layout
from p4pf.p4src.generated.layout import CPU_PORT, RulesetOption

TABLES = ("dup_in.hops", "dup_out.hops")


@per_anchor
def _copying(anchor: Anchor) -> list[RuleRef]:
    return [ref for ref in anchor.refs() if ref.rule.route and copies(ref.rule)]


def _in_force(config: Configuration) -> list[RuleRef]:
    """With the same rules of earlier loads, which their states still name."""
    refs = [ref for anchor in config.anchors.values() for ref in _copying(anchor)]
    loaded = {(ref.path, ref.rule) for ref in refs}
    known = chain.from_iterable(config.registry.refs().values())
    return refs + [ref for ref in known if ref.rule.route and (ref.path, ref.rule) in loaded]


class Copies:
    def __init__(self, table: Mirror, neighbors: Neighbors) -> None:
        self._table = table
        self._neighbors = neighbors
        self._topology = Topology(Network(()))
        self._hops: dict[tuple[int, int], Hop] = {}  # by rule id and family
        neighbors.watchers.append(self._neighbor_changed)

    def configure(self, config: Configuration, topology: Topology) -> None:
        refs = _in_force(config) if RulesetOption.COPIES in config.ruleset_options else []
        hops = {
            (ref.id, family): hop
            for ref in refs
            for family in (4, 6)
            if (hop := copy_hop(config.network, ref.rule, family))
        }
        if hops != self._hops or topology is not self._topology:
            self._hops, self._topology = hops, topology
            self._table.replace(self._entries())

    def _neighbor_changed(self, hop: Hop) -> None:
        if hop in self._hops.values():
            self._table.replace(self._entries())

    def _entries(self) -> Iterator[Entry]:
        for key, hop in self._hops.items():
            link, mac = self._topology.links[hop.iface], self._neighbors.mac_of(hop)
            port = CPU_PORT if mac is None or link.port is None else link.port
            ends = int.from_bytes(link.mac), int.from_bytes(mac or b"")
            word = layout.Hop(link.id, port, link.vlan or 0, link.mtu, *ends, align(hop.family, hop.address))
            yield from (Entry(table, key, "copy_to", (word.pack(),)) for table in TABLES)
