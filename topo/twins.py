"""Sets up a host that has a twin of each interface, for `per_link`. It is an ordinary Linux router."""

import hashlib
import json
from collections.abc import Iterator
from ipaddress import ip_interface
from typing import Any

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.tools import run_tool
from p4pf.compiler.network import MAX_MTU, Interface, Network, is_scoped
from p4pf.p4src.generated.layout import CPU_PORT, HOST_SIDE
from p4pf.topo.devices import read_devices
from p4pf.topo.links import link_to, make_silent, set_sysctl

SPARES = 4
_OURS = "p4pf"  # the alias of the bridges that net.toml has asked for


def spares(network: Network) -> list[int]:
    """The ports for devices that the host makes itself."""
    return [port for port in reversed(range(1, CPU_PORT)) if port not in network.ports][:SPARES]


def spare_end(port: int) -> str:
    return f"p4pf+{port}"


def devices(network: Network, namespace: str) -> dict[int, str]:
    """The switch's ends of the veths to the host, by port."""
    own = hashlib.sha256(namespace.encode()).hexdigest()[:6]
    ports = *(port + HOST_SIDE for port in (*network.ports, *spares(network))), *spares(network)
    return {port: f"p4pf+{own}-{port}" for port in ports}


def create(network: Network, namespace: str) -> None:
    """`namespace` is a path. What daemons have added there stays."""
    if any(route.rtable >= netlink.MAIN for route in network.other_routes):
        raise SetupError(
            f"Linux keeps routing tables {netlink.MAIN} and 255 for itself; give `[routes.N]` a lower number"
        )
    outside = read_devices()
    for port, name in devices(network, namespace).items():
        interface = network.ports.get(port - HOST_SIDE)
        if name not in outside:
            link_to(namespace, name, interface.name if interface else spare_end(port))
        make_silent(name, interface.mtu if interface else MAX_MTU)
    real = {each.port: outside[each.device].mac for each in network.ports.values() if each.device in outside}
    with network_of(namespace):
        set_sysctl("ipv4/ip_forward", 1)
        set_sysctl("ipv6/conf/all/forwarding", 1)
        set_sysctl("ipv4/conf/all/promote_secondaries", 1)
        for port in spares(network):
            for side in (0, HOST_SIDE):
                make_silent(spare_end(port + side), MAX_MTU)
        run_tool("ip", "-batch", "-", stdin="".join(f"{line}\n" for line in _commands(network, real)))


def _commands(network: Network, real: dict[int | None, bytes | None]) -> Iterator[str]:
    inside = {link["ifname"]: link for link in json.loads(run_tool("ip", "-d", "-j", "address"))}
    yield "link set dev lo up"
    for link in sorted(network.links.values(), key=lambda each: each.vlan or 0):
        if link.vlan and link.name not in inside:
            yield f"link add link {link.parent} name {link.name} type vlan id {link.vlan}"
        mac = link.mac if link.mac_is_set else real.get(link.port) or link.mac
        yield f"link set dev {link.name} address {mac.hex(':')} mtu {link.mtu} up"
    yield from _bridges(network, real, inside)
    for interface in network.interfaces:
        name = _device_of(interface)
        families = {own.version for own in interface.addresses if name != "lo"}
        if network.home(interface.id) != interface.id:
            families = {4, 6}
        for held in inside.get(name, {}).get("addr_info", ()):
            own = ip_interface(f"{held['local']}/{held['prefixlen']}")
            is_kept = held.get("dynamic") or is_scoped(own.ip) or own in interface.addresses
            if own.version in families and not is_kept:
                yield f"address delete {own} dev {name}"
        for own in interface.addresses:
            yield f"address replace {own} dev {name}" + " nodad" * (own.version == 6)
    for route in (*network.routes, *network.other_routes):
        if not route.interface.carries:
            continue
        command = (
            f"route replace {route.prefix} table {route.rtable or netlink.MAIN} dev {route.interface.name}"
        )
        if route.gateway:
            yield f"{command} via {route.gateway} onlink"
        elif route.rtable or route.prefix not in route.interface.select("network"):
            yield command
    for each in network.neighbors:
        yield f"neighbor replace {each.address} lladdr {each.mac.hex(':')} dev {_device_of(each.interface)}"


def _bridges(network: Network, real: dict[int | None, bytes | None], inside: dict[str, Any]) -> Iterator[str]:
    wanted = {each.name: each for each in network.interfaces if each.members}
    ours = {name for name, link in inside.items() if link.get("ifalias") == _OURS}
    for name in sorted(ours - wanted.keys()):
        yield f"link delete dev {name}"
    for twin in network.ports.values():
        if network.home(twin.id) == twin.id and inside[twin.name].get("master") in ours:
            yield f"link set dev {twin.name} nomaster"
    for name, bridge in wanted.items():
        members = network.bridges[bridge.id]
        if name not in inside:
            yield f"link add name {name} type bridge mcast_snooping 0"
        for member in members:
            yield f"link set dev {member.name} master {name}"
        mac = bridge.mac if bridge.mac_is_set else real.get(members[0].port) or bridge.mac
        yield f"link set dev {name} alias {_OURS} address {mac.hex(':')} mtu {bridge.mtu} up"


def _device_of(interface: Interface) -> str:
    return interface.name if interface.carries else "lo"
