"""Sets up the Linux stack behind the host port: it holds the firewall's addresses, and routes nothing."""

import json
import os
from collections.abc import Iterator
from ipaddress import ip_interface, ip_network

from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of, path_of
from p4pf.common.tools import run_tool
from p4pf.compiler.network import InterfaceAddress, Network, OwnHost, Prefix, is_scoped
from p4pf.topo import twins
from p4pf.topo.links import link_to, make_silent, set_sysctl

DEVICE = "eth0"
# Names for the switch in the host's routes. They appear in no packet.
_GATEWAYS = {4: "169.254.0.1", 6: "fe80::1"}
_DEFAULT: dict[int, Prefix] = {4: ip_network("0.0.0.0/0"), 6: ip_network("::/0")}
_SYSCTLS = {
    "ipv4/ip_forward": 0,
    "ipv6/conf/all/forwarding": 0,
    f"ipv4/conf/{DEVICE}/route_localnet": 1,  # for `rdr-to 127.0.0.1`
    f"ipv4/conf/{DEVICE}/accept_redirects": 0,
    f"ipv4/conf/{DEVICE}/promote_secondaries": 1,
    f"ipv6/conf/{DEVICE}/accept_redirects": 0,
    f"ipv6/conf/{DEVICE}/accept_ra": 0,
    f"ipv6/conf/{DEVICE}/accept_dad": 0,
    f"ipv6/conf/{DEVICE}/router_solicitations": 0,
    f"ipv6/conf/{DEVICE}/disable_ipv6": 0,
}


def create(network: Network, namespace: str) -> None:
    """Makes the named network namespace and its links to the switch, or brings them up to date."""
    link = None if network.per_link else _host_of(network).link
    if link and link.device is None:
        raise SetupError("[self] in net.toml needs a `device`: the name to give the switch's end of the link")
    if not os.path.exists(path := path_of(namespace)):
        run_tool("ip", "netns", "add", namespace)
    if not (link and link.device):
        twins.create(network, path)
        return
    if DEVICE not in _veths(namespace):
        link_to(namespace, link.device, DEVICE)
    make_silent(link.device, link.mtu)
    with network_of(path):
        configure(network)


def remove(namespace: str) -> None:
    if not os.path.exists(path_of(namespace)):
        raise SetupError(f"there is no network namespace named {namespace}")
    # A daemon that still runs there would keep the links alive.
    for name in _veths(namespace):
        run_tool("ip", "-netns", namespace, "link", "delete", name)
    run_tool("ip", "netns", "delete", namespace)


def configure(network: Network) -> None:
    """Configures `DEVICE` in this thread's network namespace. Addresses that are right already stay."""
    host = _host_of(network)
    for path, value in _SYSCTLS.items():
        set_sysctl(path, value)
    run_tool("ip", "-batch", "-", stdin="".join(f"{line}\n" for line in _commands(network, host)))


def _host_of(network: Network) -> OwnHost:
    if network.own_host is None:
        raise SetupError("net.toml has no [self] table, which names the host's switch port")
    return network.own_host


def _veths(namespace: str) -> list[str]:
    """Those that lead out of it."""
    links = json.loads(run_tool("ip", "-netns", namespace, "-json", "link", "show", "type", "veth"))
    return [link["ifname"] for link in links if "link_netnsid" in link]


def _held() -> set[InterfaceAddress]:
    (link,) = json.loads(run_tool("ip", "-json", "address", "show", "dev", DEVICE))
    found = (ip_interface(f"{each['local']}/{each['prefixlen']}") for each in link["addr_info"])
    return {each for each in found if not is_scoped(each.ip)}


def _commands(network: Network, host: OwnHost) -> Iterator[str]:
    owned = (own for interface in network.interfaces for own in interface.addresses)
    wanted = [own for own in owned if not (own.ip.is_loopback or is_scoped(own.ip))]
    yield "link set dev lo up"
    yield f"link set dev {DEVICE} address {host.mac.hex(':')} mtu {host.link.mtu} up"
    families = sorted({own.version for own in wanted})
    routes = {prefix: hint for family in families for prefix, hint in _routes(network, family).items()}
    # First, because a route goes by itself when its source address does.
    for prefix in _routed() - routes.keys():
        yield f"route delete {prefix}"
    for own in _held().difference(wanted):
        yield f"address delete {own} dev {DEVICE}"
    for own in wanted:
        # Without `nodad`, an IPv6 address is no source for the routes below until a moment later.
        yield f"address replace {own} dev {DEVICE} noprefixroute" + " nodad" * (own.version == 6)
    for family in families:
        yield f"neighbor replace {_GATEWAYS[family]} lladdr {host.link.mac.hex(':')} dev {DEVICE}"
    for prefix, hint in routes.items():
        gateway = _GATEWAYS[prefix.version]
        yield f"route replace {prefix} via {gateway} dev {DEVICE} onlink proto static {hint}"


def _routes(network: Network, family: int) -> dict[Prefix, str]:
    """All lead to the switch. They differ in the source address and MTU, which are the interface's."""
    hints: dict[Prefix, str] = {_DEFAULT[family]: ""}
    for route in network.routes:
        if route.prefix.version == family and not route.prefix.is_loopback:
            source = route.interface.source_for(route.gateway or route.prefix.network_address)
            usable = source is not None and not is_scoped(source)
            hints[route.prefix] = f"mtu {route.interface.mtu}" + (f" src {source}" if usable else "")
    return hints


def _routed() -> set[Prefix]:
    return {
        default if route["dst"] == "default" else ip_network(route["dst"])
        for family, default in _DEFAULT.items()
        for route in json.loads(
            run_tool("ip", f"-{family}", "-json", "route", "show", "proto", "static") or "[]"
        )
    }
