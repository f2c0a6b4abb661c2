"""A network as packets meet it: what kind of address one is, whose it is, and which way it lies."""

from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from p4pf.compiler import network as net
from p4pf.compiler.network import Address, Interface, Network, Prefix, is_scoped
from p4pf.compiler.spans import Spans, holds, merged
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF


def by_family(*prefixes: Prefix) -> dict[int, Spans]:
    spans = [(each.version, (int(each[0]), int(each[-1]))) for each in prefixes]
    return {family: merged(span for own, span in spans if own == family) for family in (4, 6)}


LOOPED = by_family(*net.LOOPBACK)
GROUP = by_family(*net.GROUPS)
MARTIAN = by_family(*net.MARTIANS)
LINK_ONLY = by_family(*net.LINK_LOCAL)
UNFORWARDABLE = by_family(*net.MARTIANS, *net.LINK_LOCAL)
ALWAYS_LOCAL = by_family(*net.NEVER_FORWARDED)
EMBEDS_IPV4: dict[int, Spans] = {4: (), 6: ((2, (1 << 32) - 1), (0xFFFF << 32, (1 << 48) - 1))}
UNICAST: dict[int, Spans] = {
    4: ((1 << 24, (127 << 24) - 1), (128 << 24, (224 << 24) - 1)),
    6: ((2, (0xFF << 120) - 1),),
}
"""What one host could have, other than by loopback."""
CROWD: dict[int, Spans] = {4: ((224 << 24, (1 << 32) - 1),), 6: GROUP[6]}
"""What may be many hosts on any network."""


class Hop(NamedTuple):
    """A neighbor's place: an address on the link of an interface."""

    iface: int
    family: int
    address: int


def to_address(family: int, address: int) -> Address:
    return IPv4Address(address) if family == 4 else IPv6Address(address)


def is_link_local(family: int, address: int) -> bool:
    return family == 6 and address >> 118 == 0x3FA


def link_local(interface: Interface) -> int:
    """The IPv6 address that follows from the MAC address (RFC 4291, appendix A)."""
    mac = interface.mac
    return 0xFE80 << 112 | int.from_bytes(bytes([mac[0] ^ 2]) + mac[1:3] + b"\xff\xfe" + mac[3:])


class Topology:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.links = {each.id: each for each in network.interfaces if each.carries}
        self.host = network.own_host
        self.own = {
            Hop(each.id, own.version, int(own.ip)) for each in network.interfaces for own in each.addresses
        } | {Hop(each.id, 6, link_local(each)) for each in self.links.values() if self.is_present(each)}
        self._global = {(hop.family, hop.address) for hop in self.own if not is_link_local(*hop[1:])}
        broadcasts = by_family(*network.addresses_of("self", "broadcast"))
        self.crowds = {family: merged(CROWD[family] + broadcasts[family]) for family in CROWD}
        self._gateways = {
            Hop(route.interface.id, route.gateway.version, int(route.gateway))
            for route in network.routes
            if route.gateway is not None
        }

    def is_present(self, link: Interface) -> bool:
        """Whether the firewall is a station there. It is not on a member, or on a bridge with no address."""
        return self.network.home(link.id) == link.id and (link.members is None or bool(link.addresses))

    def is_ours(self, iface: int, family: int, address: int) -> bool:
        """A link-local address is ours only on its own link."""
        return (family, address) in self._global or (self.network.home(iface), family, address) in self.own

    def is_hosted(self, family: int, address: int) -> bool:
        """Whether the firewall's own host holds the address."""
        return self.host is not None and ((family, address) in self._global or holds(LOOPED[family], address))

    def way_out(self, iface: int) -> Interface | None:
        return self.host.link if self.host and iface == IFACE_SELF else self.links.get(iface)

    def is_other_host(self, iface: int, family: int, address: int) -> bool:
        unicast = holds(UNICAST[family], address) and not holds(self.crowds[family], address)
        return unicast and not self.is_ours(iface, family, address)

    def between_hosts(self, iface: int, family: int, src: int, dst: int) -> bool:
        """Whether a dropped packet may be answered. One must never draw answers from, or to, a crowd."""
        if iface == IFACE_SELF and self.network.per_link:
            from_host = holds(UNICAST[family], src)
        elif iface == IFACE_SELF:
            from_host = self.is_hosted(family, src)
        else:
            from_host = iface in self.links and self.is_other_host(iface, family, src)
        return from_host and not holds(self.crowds[family], dst)

    def is_on_link(self, hop: Hop) -> bool:
        if is_link_local(hop.family, hop.address) or hop in self._gateways:
            return True
        address = to_address(hop.family, hop.address)
        own = self.links[hop.iface].addresses
        return any(address in each.network for each in own) or self.next_hop(*hop[1:]) == hop

    def next_hop(self, family: int, destination: int, scope: int = IFACE_NONE) -> Hop | None:
        """`scope` is the interface on whose link a link-local destination is."""
        if is_link_local(family, destination):
            return Hop(self.network.home(scope), family, destination) if scope in self.links else None
        address = to_address(family, destination)
        route = self.network.route(address)
        if route is None or route.interface.id not in self.links or holds(MARTIAN[family], destination):
            return None
        if address.is_link_local and route.gateway is not None:
            return None
        return Hop(route.interface.id, family, destination if route.gateway is None else int(route.gateway))

    def source(self, iface: int, family: int, destination: int) -> int | None:
        """The address to answer from. An interface that has none that would do borrows another's."""
        link = self.links[self.network.home(iface)]
        if is_link_local(family, destination):
            return link_local(link)
        address = to_address(family, destination)
        for interface in (link, *self.links.values()):
            if (own := interface.source_for(address)) is not None and not is_scoped(own):
                return int(own)
        return None
