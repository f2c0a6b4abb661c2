"""A network as packets meet it: whose an address is, which way it lies, and the P4 entries that say so."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from p4pf.compiler.entries import Entry
from p4pf.compiler.network import (
    CPU_PORT,
    LOCAL,
    LOOPBACK,
    MARTIANS,
    NO_ROUTE,
    Address,
    Interface,
    Network,
    Prefix,
    is_scoped,
)
from p4pf.compiler.policy import IFACE_NONE, IFACE_SELF, align

_LARGEST_PACKET = 65535


class Hop(NamedTuple):
    """A neighbor's place: an address on the link of an interface."""

    iface: int
    family: int
    address: int


def to_address(family: int, address: int) -> Address:
    return IPv4Address(address) if family == 4 else IPv6Address(address)


def is_link_local(family: int, address: int) -> bool:
    return family == 6 and address >> 118 == 0x3FA


def is_unicast(family: int, address: int) -> bool:
    """Whether one host, other than by loopback, could have this address."""
    if family == 4:
        return 0 < address >> 24 < 224 and address >> 24 != 127
    return address > 1 and address >> 120 != 0xFF


def link_local(interface: Interface) -> int:
    """The IPv6 address that follows from the MAC address (RFC 4291, appendix A)."""
    mac = interface.mac
    return 0xFE80 << 112 | int.from_bytes(bytes([mac[0] ^ 2]) + mac[1:3] + b"\xff\xfe" + mac[3:])


class Topology:
    def __init__(self, network: Network) -> None:
        self.network = network
        # The interfaces that frames can arrive on and leave by.
        self.links = {each.id: each for each in network.interfaces if each.port is not None}
        self.host = network.own_host
        self.own = {
            Hop(each.id, own.version, int(own.ip)) for each in network.interfaces for own in each.addresses
        } | {Hop(each.id, 6, link_local(each)) for each in self.links.values()}
        self._global = {(hop.family, hop.address) for hop in self.own if not is_link_local(*hop[1:])}
        self._broadcasts = {int(each.network_address) for each in network.addresses_of("self", "broadcast")}
        self._gateways = {
            Hop(route.interface.id, route.gateway.version, int(route.gateway))
            for route in network.routes
            if route.gateway is not None
        }

    def is_ours(self, iface: int, family: int, address: int) -> bool:
        """A link-local address is ours only on its own link."""
        return (family, address) in self._global or (iface, family, address) in self.own

    def is_hosted(self, family: int, address: int) -> bool:
        """Whether the firewall's own host holds the address."""
        return self.host is not None and (
            (family, address) in self._global or to_address(family, address).is_loopback
        )

    def way_out(self, iface: int) -> Interface | None:
        return self.host.link if self.host and iface == IFACE_SELF else self.links.get(iface)

    def is_other_host(self, iface: int, family: int, address: int) -> bool:
        return not (
            self.is_group(family, address)
            or self.is_ours(iface, family, address)
            or not is_unicast(family, address)
        )

    def is_group(self, family: int, address: int) -> bool:
        """Multicast or broadcast."""
        if family == 6:
            return address >> 120 == 0xFF
        return address >> 28 >= 0xE or address in self._broadcasts

    def is_on_link(self, hop: Hop) -> bool:
        if is_link_local(hop.family, hop.address) or hop in self._gateways:
            return True
        address = to_address(hop.family, hop.address)
        own = self.links[hop.iface].addresses
        return any(address in each.network for each in own) or self.next_hop(*hop[1:]) == hop

    def next_hop(self, family: int, destination: int, scope: int = IFACE_NONE) -> Hop | None:
        """`scope` is the interface on whose link a link-local destination is."""
        if is_link_local(family, destination):
            return Hop(scope, family, destination) if scope in self.links else None
        address = to_address(family, destination)
        route = self.network.route(address)
        if route is None or route.interface.id not in self.links or any(address in each for each in MARTIANS):
            return None
        if address.is_link_local and route.gateway is not None:
            return None
        return Hop(route.interface.id, family, destination if route.gateway is None else int(route.gateway))

    def source(self, iface: int, family: int, destination: int) -> int | None:
        """The address to answer from. An interface that has none that would do borrows another's."""
        if is_link_local(family, destination):
            return link_local(self.links[iface])
        address = to_address(family, destination)
        for interface in (self.links[iface], *self.links.values()):
            if (own := interface.source_for(address)) is not None and not is_scoped(own):
                return int(own)
        return None

    def entries(self, bank: int = 0) -> Iterator[Entry]:
        """One bank of the P4 tables `interfaces` and `routes`. Of two with one key, the later counts."""
        return (entry._replace(match=(bank, *(entry.match or ()))) for entry in self._entries())

    def _entries(self) -> Iterator[Entry]:
        for link in self.links.values():
            port, vlan, mac = link.port or 0, link.vlan or 0, int.from_bytes(link.mac)
            yield Entry("interfaces", (port, vlan), "arrive", (link.id, mac))
            for family in (4, 6):
                yield Entry("routes", (link.id, family, (0, 0)), "connected", _way_out(link))
        for prefix, way in self.network.exits.items():
            if way == NO_ROUTE:
                yield _entry(prefix, "unreachable")
            elif way == LOCAL:
                yield _entry(prefix, "connected", (IFACE_SELF, CPU_PORT, 0, 0, _LARGEST_PACKET))
            elif way.gateway is None:
                yield _entry(prefix, "connected", _way_out(self.links[way.interface]))
            else:
                gateway = align(prefix.version, way.gateway)
                yield _entry(prefix, "gateway", (*_way_out(self.links[way.interface]), gateway))
        if self.host is not None:
            yield from self._host_entries(self.host.link)

    def _host_entries(self, link: Interface) -> Iterator[Entry]:
        """Broadcast, multicast and link-local stay with the controller: to the host, all links are one."""
        yield Entry("interfaces", (link.port or 0, 0), "arrive", (IFACE_SELF, int.from_bytes(link.mac)))
        for prefix in (*LOOPBACK, *self.network.addresses_of("self")):
            if not is_scoped(prefix.network_address):
                yield _entry(prefix, "connected", _way_out(link))


def _way_out(link: Interface) -> tuple[int, ...]:
    return link.id, link.port or 0, link.vlan or 0, int.from_bytes(link.mac), link.mtu


def _entry(prefix: Prefix, action: str, params: tuple[int, ...] = ()) -> Entry:
    start = align(prefix.version, int(prefix.network_address))
    return Entry("routes", (IFACE_NONE, prefix.version, (start, prefix.prefixlen)), action, params)
