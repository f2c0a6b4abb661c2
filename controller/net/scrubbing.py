"""What the rule set wants done with a fragment."""

from __future__ import annotations

import enum

from p4pf.compiler import evaluator
from p4pf.compiler.evaluator import Configuration, FirstChoice, RuleList
from p4pf.compiler.policy import IFACE_SELF
from p4pf.compiler.rules import Direction
from p4pf.controller.net.packet import Packet
from p4pf.controller.net.topology import Topology


class Treatment(enum.Enum):
    AS_IS = enum.auto()
    REASSEMBLE = enum.auto()
    DROP = enum.auto()


class _Unlucky(FirstChoice):
    """Under these hooks no rule with `probability` or `max-pkt-rate` matches, as all do under the others."""

    def draw(self) -> int:
        return 0xFFFFFFFF

    def within_rate(self, ref: evaluator.RuleRef) -> bool:
        return False


def treatment(config: Configuration, topology: Topology, iface: int, packet: Packet) -> Treatment:
    """The way in decides first. What it lets through as a fragment, the way out may still want whole."""
    ends = packet.family, packet.fragment_proto, packet.src, packet.dst
    kind = evaluator.Kind.FRAGMENT
    seen = evaluator.Descriptor(Direction.IN, iface, *ends, tos=packet.tos, kind=kind, received_on=iface)
    filtered = iface != IFACE_SELF and not config.skipped >> iface & 1
    if not filtered and topology.is_ours(iface, packet.family, packet.dst):
        return Treatment.REASSEMBLE  # no rule will see it, but the firewall only takes whole datagrams
    if filtered and (asked := _asked(config, seen, packet)) is not Treatment.AS_IS:
        return asked
    way_out = config.network.exit(packet.family, packet.dst).interface
    if way_out in (0, IFACE_SELF) or config.skipped >> way_out & 1:
        return Treatment.AS_IS
    asked = _asked(config, seen._replace(direction=Direction.OUT, interface=way_out), packet)
    if filtered and asked is not Treatment.AS_IS and not _may_pass(config, seen._replace(proto=packet.proto)):
        return Treatment.AS_IS  # for the pipeline to block, count and log
    return asked


def _may_pass(config: Configuration, seen: evaluator.Descriptor) -> bool:
    return any(evaluator.evaluate(config, seen, hooks(config)).passes for hooks in (FirstChoice, _Unlucky))


def _asked(config: Configuration, seen: evaluator.Descriptor, packet: Packet) -> Treatment:
    reassemble, no_df = _options(config, seen)
    if not reassemble:
        return Treatment.AS_IS
    return Treatment.DROP if packet.dont_fragment and not no_df else Treatment.REASSEMBLE


def _options(config: Configuration, seen: evaluator.Descriptor) -> tuple[bool, bool]:
    """Whether to reassemble, and whether `no-df` applies. Scrub rules, if there are any, overrule `set`."""
    if not config.main.lists[RuleList.SCRUB]:
        return config.options.reassemble, config.options.reassemble_no_df
    ref, _ = evaluator.scrub(config, seen)
    if ref is None:
        return False, False
    scrub = ref.rule.scrub
    return (scrub.fragment != "no reassemble", scrub.no_df) if scrub else (True, False)
