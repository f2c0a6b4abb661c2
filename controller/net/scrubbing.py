"""What the rule set wants done with a fragment."""

from __future__ import annotations

import enum

from p4pf.compiler import evaluator
from p4pf.compiler.evaluator import Configuration, RuleList
from p4pf.compiler.policy import IFACE_SELF
from p4pf.compiler.rules import Direction
from p4pf.controller.net.packet import Packet
from p4pf.controller.net.topology import Topology


class Treatment(enum.Enum):
    AS_IS = enum.auto()
    REASSEMBLE = enum.auto()
    DROP = enum.auto()


def treatment(config: Configuration, topology: Topology, iface: int, packet: Packet) -> Treatment:
    """The first interface at which the fragment meets any rules decides."""
    direction = Direction.IN
    if iface == IFACE_SELF or config.skipped >> iface & 1:
        if topology.is_ours(iface, packet.family, packet.dst):
            return Treatment.REASSEMBLE  # no rule will see it, but the firewall only takes whole datagrams
        hop = topology.next_hop(packet.family, packet.dst)
        if hop is None or config.skipped >> hop.iface & 1:
            return Treatment.AS_IS
        direction, iface = Direction.OUT, hop.iface
    reassemble, no_df = _options(config, direction, iface, packet)
    if not reassemble:
        return Treatment.AS_IS
    return Treatment.DROP if packet.dont_fragment and not no_df else Treatment.REASSEMBLE


def _options(config: Configuration, direction: Direction, iface: int, packet: Packet) -> tuple[bool, bool]:
    """Whether to reassemble, and whether `no-df` applies. Scrub rules, if there are any, overrule `set`."""
    if not config.main.lists[RuleList.SCRUB]:
        return config.options.reassemble, config.options.reassemble_no_df
    ends = packet.family, packet.proto, packet.src, packet.dst
    seen = evaluator.Packet(direction, iface, *ends, tos=packet.tos, kind=evaluator.Kind.FRAGMENT)
    ref, _ = evaluator.scrub(config, seen)
    if ref is None:
        return False, False
    scrub = ref.rule.scrub
    return (scrub.fragment != "no reassemble", scrub.no_df) if scrub else (True, False)
