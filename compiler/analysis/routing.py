"""The addresses that the pipeline treats specially, and where it sends the rest."""

from ipaddress import ip_network
from typing import NamedTuple

from p4pf.compiler.analysis.spans import Spans, longest_match
from p4pf.compiler.network import LINK_LOCAL, MARTIANS, NO_INTERFACE, SELF_INTERFACE, Network, Prefix


def _bounds(prefix: Prefix) -> tuple[int, int]:
    return int(prefix.network_address), int(prefix.broadcast_address)


def _by_family(*prefixes: str | Prefix) -> dict[int, Spans]:
    networks = [ip_network(each) for each in prefixes]
    return {family: Spans(_bounds(each) for each in networks if each.version == family) for family in (4, 6)}


LOOPBACK = _by_family("127.0.0.0/8", "::1")
GROUPS = _by_family("224.0.0.0/4", "255.255.255.255", "ff00::/8")
EMBEDS_IPV4 = {4: Spans(), 6: Spans([(2, (1 << 32) - 1), (0xFFFF << 32, (1 << 48) - 1)])}
MARTIAN = _by_family(*MARTIANS)
LINK_ONLY = _by_family(*LINK_LOCAL)
UNFORWARDABLE = _by_family(*MARTIANS, *LINK_LOCAL)
UNICAST = {
    4: Spans([(1 << 24, (127 << 24) - 1), (128 << 24, (224 << 24) - 1)]),
    6: Spans([(2, (0xFF << 120) - 1)]),
}
NEVER_FORWARDED = _by_family("127.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::1", "fe80::/10", "ff00::/8")


class Exit(NamedTuple):
    """With no gateway, the address is on the interface's own link."""

    interface: int
    gateway: int | None = None


NO_ROUTE = Exit(NO_INTERFACE)
LOCAL = Exit(SELF_INTERFACE)


class Routing:
    """One family's routes, as the P4 table `routes` holds them."""

    def __init__(self, network: Network, family: int) -> None:
        self._network = network
        broadcasts = [_bounds(each) for each in network.addresses_of("self", "broadcast") if family == 4]
        own = [_bounds(each) for each in network.addresses_of("self") if each.version == family]
        self.own = Spans(own)
        self.groups = Spans([*GROUPS[family], *broadcasts])
        prefixes = [(0, (1 << (32 if family == 4 else 128)) - 1, NO_ROUTE)]
        for route in network.routes:
            first, last = _bounds(route.prefix)
            hidden = any(low <= first and last <= high for low, high in NEVER_FORWARDED[family])
            if route.prefix.version == family and not hidden:
                way = Exit(route.interface.id, None if route.gateway is None else int(route.gateway))
                prefixes.append((first, last, NO_ROUTE if route.interface.port is None else way))
        prefixes += [(first, last, LOCAL) for first, last in (*NEVER_FORWARDED[family], *own, *broadcasts)]
        self.exits = longest_match(prefixes)

    def exit(self, address: int) -> Exit:
        return next(way for way, spans in self.exits.items() if address in spans)

    def via(self, name: str) -> Exit:
        """The way out for a route that names its interface."""
        interface = self._network.interface(name)
        return NO_ROUTE if interface is None or interface.port is None else Exit(interface.id)
