"""What the pipeline drops without asking the rules, as data that serves one packet and a set alike."""

from functools import cache

from p4pf.compiler import protocols
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import ACK, FIN, ICMP6, ICMP_OF, PSH, RST, SYN, TCP, UDP, URG
from p4pf.compiler.spans import Spans, complement, holds, merged, points
from p4pf.compiler.topology import EMBEDS_IPV4, GROUP, LINK_ONLY, LOOPED, MARTIAN, UNFORWARDABLE
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind

Fields = dict[str, Spans]
"""The packets that have each of these fields of a `Descriptor` in its spans."""
Checks = list[tuple[str, Fields]]

_ENDS = ("src", "dst")
_OWN = {"interface": points([IFACE_SELF])}
_LINK = {"interface": complement(_OWN["interface"], 8)}


def _whole(*protos: int, **fields: Spans) -> Fields:
    return {"kind": complement(points([FlowKind.FRAGMENT]), 2), "proto": points(protos), **fields}


def _icmp6(types: tuple[int, ...]) -> Fields:
    """A packet is taken to have the hop limit that its type requires."""
    return _whole(ICMP6, icmp_type=points(types))


def _insane(flags: int) -> bool:
    if not flags & ACK and flags & (FIN | PSH | URG):
        return True
    return bool(flags & (RST | FIN)) if flags & SYN else not flags & (ACK | RST)


def neighbor_discovery(family: int, per_link: bool) -> list[Fields]:
    """What bypasses the rules. Of MLD, the controller needs only the queries."""
    mld = protocols.ICMP6_MLD if per_link else protocols.ICMP6_MLD[:1]
    return [_icmp6(protocols.ICMP6_NEIGHBOR), _icmp6(mld) | {"dst": GROUP[family]}]


@cache
def on_arrival(family: int) -> Checks:
    return [
        ("its source is a multicast or broadcast address", {"src": GROUP[family]}),
        *(("an IPv6 address may not embed an IPv4 one", {end: EMBEDS_IPV4[family]}) for end in _ENDS),
        *(("a loopback address may not appear on a link", _LINK | {end: LOOPED[family]}) for end in _ENDS),
    ]


def flaws(family: int, network: Network) -> Checks:
    """What the first side that is not skipped drops."""
    return _flaws(family, points(each.id for members in network.bridges.values() for each in members))


@cache
def _flaws(family: int, members: Spans) -> Checks:
    remote = complement(merged(((0, 0), *LINK_ONLY[family])), 32 if family == 4 else 128)
    unspecified = {"src": points([0]), "interface": complement(members, 8)}
    return [
        ("no TCP segment may have these flags", _whole(TCP, tcp_flags=points(filter(_insane, range(256))))),
        ("it is the other family's ICMP", {"proto": points([ICMP_OF[6 if family == 4 else 4]])}),
        ("its destination port is 0", _whole(TCP, UDP, dport=points([0]))),
        *(
            ("MLD must come from a link-local address", _icmp6(protocols.ICMP6_MLD) | source)
            for source in ({"src": remote}, unspecified)
        ),
    ]


@cache
def on_leaving(family: int) -> Checks:
    """By a link. The source is as it arrived, and the destination as the inbound pass left it."""
    source, destination = (f"its {end} address may not leave by a link" for end in ("source", "destination"))
    return [
        (source, _OWN | {"src": LOOPED[family]}),
        (source, _LINK | {"src": UNFORWARDABLE[family]}),
        (destination, _OWN | {"dst": MARTIAN[family]}),
        (destination, _LINK | {"dst": UNFORWARDABLE[family]}),
        ("neighbor discovery is never forwarded", _LINK | _icmp6(protocols.ICMP6_DISCOVERY)),
    ]


def has(packet: Descriptor, fields: Fields) -> bool:
    return all(holds(spans, getattr(packet, name)) for name, spans in fields.items())


def cause(checks: Checks, packet: Descriptor) -> str | None:
    return next((text for text, fields in checks if has(packet, fields)), None)
