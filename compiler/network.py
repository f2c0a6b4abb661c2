"""What pf learns from its kernel: interfaces, groups, routes and neighbors.

`network_file` builds these values from net.toml and checks them; this module only answers questions.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
    ip_network,
)
from typing import Generic, Literal, NamedTuple, TypeVar

from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF

Address = IPv4Address | IPv6Address
Prefix = IPv4Network | IPv6Network
InterfaceAddress = IPv4Interface | IPv6Interface
Modifier = Literal["network", "broadcast", "peer"]

MAX_INTERFACES = 254
MAX_RTABLE, LINUX_MAIN_TABLE = 255, 254
MIN_MTU, MIN_IPV6_MTU, DEFAULT_MTU, MAX_MTU = 68, 1280, 1500, 9216
NO_MAC = bytes(6)
"""That of a device without an Ethernet header."""

MARTIANS = tuple(map(ip_network, ("0.0.0.0/8", "127.0.0.0/8", "240.0.0.0/4", "::/96", "::ffff:0:0/96")))
"""No packet is forwarded from these, or sent to a link for them. Mirrors p4src/stages/martians.p4."""
LINK_LOCAL = tuple(map(ip_network, ("169.254.0.0/16", "fe80::/10")))
"""The firewall itself may use these, but forwards nothing from or to them."""
LOOPBACK = tuple(map(ip_network, ("127.0.0.0/8", "::1")))
GROUPS = tuple(map(ip_network, ("224.0.0.0/4", "255.255.255.255", "ff00::/8")))
NEVER_FORWARDED = (*LOOPBACK, *GROUPS, ip_network("fe80::/10"))
"""These end at the firewall, whatever the routes say."""

T = TypeVar("T")


def default_mac(name: str) -> bytes:
    """A locally administered address that depends on the name alone."""
    return b"\x02" + hashlib.sha256(name.encode()).digest()[:5]


def is_scoped(address: Address) -> bool:
    """Whether the address means something only together with an interface."""
    return address.version == 6 and address.is_link_local


@dataclass(frozen=True)
class Interface:
    """A VLAN interface carries its parent's `port`; one with no port only resolves addresses."""

    name: str
    id: int
    mac: bytes
    port: int | None = None
    device: str | None = None
    mtu: int = DEFAULT_MTU
    addresses: tuple[InterfaceAddress, ...] = ()
    peers: tuple[Address, ...] = ()
    groups: tuple[str, ...] = ()
    parent: str | None = None
    vlan: int | None = None
    mac_is_set: bool = True
    """If not, a running firewall takes that of the port's device in place of `mac`."""
    forwards: tuple[int, ...] = (4, 6)
    """The families in which what arrives here may be routed on."""
    members: tuple[str, ...] | None = None
    """Those of a bridge."""

    @property
    def carries(self) -> bool:
        """Whether packets can be routed to it."""
        return self.port is not None or bool(self.members)

    def select(self, modifier: Modifier | None = None, *, no_alias: bool = False) -> tuple[Prefix, ...]:
        """The addresses that `name`, `name:network`, `name:0` and so on stand for in a rule."""
        found = self._candidates(modifier)
        if no_alias:
            routable = [prefix for prefix in found if not is_scoped(prefix.network_address)]
            first = {prefix.version: prefix for prefix in reversed(routable)}
            found = [prefix for prefix in routable if prefix is first[prefix.version]]
        return tuple(dict.fromkeys(found))

    def _candidates(self, modifier: Modifier | None) -> list[Prefix]:
        if modifier == "peer":
            return [ip_network(peer) for peer in self.peers]
        if modifier == "network":
            return [own.network for own in self.addresses if not is_scoped(own.ip)]
        if modifier == "broadcast":
            if "lo" in self.groups or self.peers:
                return []
            return [
                ip_network(own.network.broadcast_address)
                for own in self.addresses
                if own.version == 4 and own.network.prefixlen < 31
            ]
        return [ip_network(own.ip) for own in self.addresses]

    def source_for(self, destination: Address) -> Address | None:
        """The address to send from: one on the destination's network, else the first of its family."""
        family = [own for own in self.addresses if own.version == destination.version]
        family.sort(key=lambda own: (destination not in own.network, is_scoped(own.ip)))
        return family[0].ip if family else None


@dataclass(frozen=True)
class Route:
    """With no gateway, the destination is on the interface's own link."""

    prefix: Prefix
    interface: Interface
    gateway: Address | None = None
    others: tuple[str, ...] = ()
    """The interfaces of its other paths, among which Linux shares the flows."""
    rtable: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        return self.interface.name, *self.others


class Exit(NamedTuple):
    """Where the pipeline sends an address. With no gateway, it is on the interface's own link."""

    interface: int
    gateway: int | None = None


NO_ROUTE = Exit(IFACE_NONE)
LOCAL = Exit(IFACE_SELF)


class _PrefixMap(Generic[T]):
    def __init__(self, values: Mapping[Prefix, T]) -> None:
        levels: dict[int, dict[int, dict[int, T]]] = {4: {}, 6: {}}
        for prefix, value in values.items():
            host_bits = prefix.max_prefixlen - prefix.prefixlen
            levels[prefix.version].setdefault(host_bits, {})[int(prefix.network_address) >> host_bits] = value
        self._levels = {family: sorted(maps.items()) for family, maps in levels.items()}

    def longest(self, family: int, address: int) -> T | None:
        for host_bits, values in self._levels[family]:
            if value := values.get(address >> host_bits):
                return value
        return None


@dataclass(frozen=True)
class Neighbor:
    interface: Interface
    address: Address
    mac: bytes


@dataclass(frozen=True)
class Host:
    """A machine that a lab puts on the link of the interface named by `on`."""

    name: str
    on: str
    mac: bytes
    addresses: tuple[InterfaceAddress, ...] = ()


@dataclass(frozen=True)
class OwnHost:
    """The Linux stack that holds the firewall's addresses. `link` is the switch's side of it."""

    link: Interface
    mac: bytes


@dataclass(frozen=True)
class Network:
    """`routes` holds connected and static routes alike, one for each prefix. They are table 0."""

    interfaces: tuple[Interface, ...]
    routes: tuple[Route, ...] = ()
    neighbors: tuple[Neighbor, ...] = ()
    hosts: tuple[Host, ...] = ()
    own_host: OwnHost | None = None
    per_link: bool = False
    """In place of `own_host`, the host has a side of each link. It routes, and the firewall follows it."""
    guarded: bool = False
    """And it is the very machine whose devices the links are."""
    other_routes: tuple[Route, ...] = ()
    """Those of the tables that `rtable` chooses."""

    @property
    def source(self) -> str:
        """For messages."""
        return "Linux's network" if self.per_link else "net.toml"

    @property
    def has_host(self) -> bool:
        return self.per_link or self.own_host is not None

    def interface(self, name: str) -> Interface | None:
        return self._by_name.get(name)

    def by_id(self, interface_id: int) -> Interface | None:
        return self._by_id.get(interface_id)

    def by_port(self, port: int, vlan: int | None = None) -> Interface | None:
        return self._by_port.get((port, vlan))

    @cached_property
    def links(self) -> dict[int, Interface]:
        """The interfaces that frames can arrive on and leave by."""
        return {each.id: each for each in self.interfaces if each.port is not None}

    @cached_property
    def bridges(self) -> dict[int, tuple[Interface, ...]]:
        """The members of each bridge."""
        return {
            each.id: tuple(self._by_name[name] for name in each.members)
            for each in self.interfaces
            if each.members is not None
        }

    def home(self, interface_id: int) -> int:
        """The interface that has the addresses and neighbors of this one's link: its bridge, or itself."""
        return self._homes.get(interface_id, interface_id)

    def with_interfaces(self, interfaces: Iterable[Interface]) -> "Network":
        """With these in place of the ones of the same id, in the routes too."""
        by_id = self._by_id | {each.id: each for each in interfaces}
        routes, others = (
            tuple(replace(route, interface=by_id[route.interface.id]) for route in each)
            for each in (self.routes, self.other_routes)
        )
        return replace(self, interfaces=tuple(by_id.values()), routes=routes, other_routes=others)

    @cached_property
    def ports(self) -> dict[int, Interface]:
        """The untagged interface of each switch port, the host port included."""
        return {
            port: each for (port, vlan), each in self._by_port.items() if port is not None and vlan is None
        }

    @cached_property
    def groups(self) -> dict[str, tuple[Interface, ...]]:
        names = dict.fromkeys(group for each in self.interfaces for group in each.groups)
        return {name: tuple(each for each in self.interfaces if name in each.groups) for name in names}

    def knows(self, name: str) -> bool:
        """Whether `name` is an interface or a group. `egress` is a group even with no default route."""
        return name in self._by_name or name in self.groups or name in ("self", "all", "egress")

    def members(self, name: str) -> tuple[Interface, ...]:
        """The interfaces that a name, a group or `self` stands for; none for an unknown name."""
        if name in self._by_name:
            return (self._by_name[name],)
        return self.interfaces if name in ("self", "all") else self.groups.get(name, ())

    def addresses_of(
        self, name: str, modifier: Modifier | None = None, *, no_alias: bool = False
    ) -> tuple[Prefix, ...]:
        """`Interface.select` over every member of `name`, in order and without repeats."""
        found = (each.select(modifier, no_alias=no_alias) for each in self.members(name))
        return tuple(dict.fromkeys(prefix for prefixes in found for prefix in prefixes))

    def owner(self, address: Address) -> Interface | None:
        """The first interface that holds `address` as its own."""
        return self._owners.get(address)

    def route(self, address: Address, rtable: int = 0) -> Route | None:
        """The longest match for `address`."""
        table = self._routes.get(rtable)
        return table.longest(address.version, int(address)) if table else None

    def exit(self, family: int, address: int, via: int = IFACE_NONE, rtable: int = 0) -> Exit:
        """What the P4 table `routes` gives. `via` is the interface that a rule's route names."""
        if via == IFACE_NONE:
            table = self._exits.get(rtable)
            return (table and table.longest(family, address)) or NO_ROUTE
        return Exit(via) if via in self.links or self.bridges.get(via) else NO_ROUTE

    @property
    def exits(self) -> dict[Prefix, Exit]:
        return self.rtables[0]

    @cached_property
    def rtables(self) -> dict[int, dict[Prefix, Exit]]:
        """The routing tables as the pipeline holds them, each with what ends at the firewall."""
        return {number: self._exits_of(routes) for number, routes in self._tables.items()}

    @cached_property
    def _tables(self) -> dict[int, list[Route]]:
        tables = {0: list(self.routes)}
        for route in self.other_routes:
            tables.setdefault(route.rtable, []).append(route)
        return tables | ({LINUX_MAIN_TABLE: tables[0]} if self.per_link else {})

    def _exits_of(self, routes: Iterable[Route]) -> dict[Prefix, Exit]:
        found = {}
        for route in routes:
            first, length = route.prefix.network_address, route.prefix.prefixlen
            if not any(first in each and length >= each.prefixlen for each in NEVER_FORWARDED):
                way = Exit(route.interface.id, None if route.gateway is None else int(route.gateway))
                found[route.prefix] = way if route.interface.carries else NO_ROUTE
        local = (*NEVER_FORWARDED, *self.addresses_of("self"), *self.addresses_of("self", "broadcast"))
        return found | dict.fromkeys(local, LOCAL)

    @cached_property
    def _by_name(self) -> dict[str, Interface]:
        return {each.name: each for each in self.interfaces}

    @cached_property
    def _by_id(self) -> dict[int, Interface]:
        return {each.id: each for each in self.interfaces}

    @cached_property
    def _by_port(self) -> dict[tuple[int | None, int | None], Interface]:
        links = (*self.interfaces, self.own_host.link) if self.own_host else self.interfaces
        return {(each.port, each.vlan): each for each in links}

    @cached_property
    def _owners(self) -> dict[Address, Interface]:
        return {own.ip: each for each in reversed(self.interfaces) for own in each.addresses}

    @cached_property
    def _homes(self) -> dict[int, int]:
        return {member.id: bridge for bridge, members in self.bridges.items() for member in members}

    @cached_property
    def _routes(self) -> dict[int, _PrefixMap[Route]]:
        return {
            number: _PrefixMap({route.prefix: route for route in routes})
            for number, routes in self._tables.items()
        }

    @cached_property
    def _exits(self) -> dict[int, _PrefixMap[Exit]]:
        return {number: _PrefixMap(exits) for number, exits in self.rtables.items()}
