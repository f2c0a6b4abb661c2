"""The frame around a packet, where a probe does not say: whether it is bridged, and its MAC addresses."""

from functools import lru_cache

from p4pf.compiler import topology
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.evaluator import Configuration, RuleList
from p4pf.compiler.frames import WHOLE_MAC
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit, Interface, Network
from p4pf.compiler.spans import holds
from p4pf.compiler.topology import Hop

GROUP_BIT = 1 << 40
RESERVED = ((0x0180C2000001, 0x0180C200000F),)
"""By IEEE 802.1D, for one link alone."""
UNLISTED_HOP, STRANGER, OTHER_STRANGER = range(0x020000000000, 0x020000000003)
"""For stations that net.toml does not list."""

topology_of = lru_cache(maxsize=8)(topology.Topology)


def bridge_of(network: Network, interface: int) -> Interface | None:
    home = network.home(interface)
    return None if home == interface else network.by_id(home)


def may_route(network: Network, bridge: Interface) -> bool:
    """Linux takes frames for a bridge's MAC address even if that has no addresses."""
    return bool(bridge.addresses) or network.per_link


def stays_on_link(bridge: Interface, way: Exit) -> bool:
    """Whether a sender has no reason to address the firewall, for a host that the routes place this way."""
    return not bridge.addresses or way.interface in (bridge.id, NO_ROUTE.interface)


def own_mac(network: Network, interface: int) -> int:
    home = network.by_id(network.home(interface))
    return int.from_bytes(home.mac) if home else 0


def is_only_mac(network: Network, interface: int) -> bool:
    """Whether `own_mac` is surely the one address for which this link's frames are routed."""
    home = network.by_id(network.home(interface))
    return bool(home and home.mac_is_set and any(home.mac) and not (network.per_link and home.members))


def neighbors(network: Network) -> dict[Hop, int]:
    return {
        Hop(each.interface.id, each.address.version, int(each.address)): int.from_bytes(each.mac)
        for each in network.neighbors
    }


def crosses(network: Network, probe: Probe) -> bool:
    """Whether it is for another MAC address than that of the bridge which it arrives on."""
    packet, frame = probe.packet, probe.frame
    bridge = bridge_of(network, packet.interface)
    if bridge is None or not may_route(network, bridge):
        return bridge is not None
    if frame.crosses is not None:
        return frame.crosses
    if frame.dst_mac is not None:
        return frame.dst_mac != int.from_bytes(bridge.mac)
    way = network.exit(packet.family, packet.dst)
    return stays_on_link(bridge, way) or (way == LOCAL and _is_for_many(network, probe))


def ways_out(network: Network, bridge: int, arrival: int) -> list[int]:
    """The members, with the one that is taken unless another is named at the front."""
    return sorted((each.id for each in network.bridges[bridge]), key=lambda each: each == arrival)


def macs(network: Network, probe: Probe) -> tuple[int, int]:
    """Its source and destination as it arrives."""
    packet, frame = probe.packet, probe.frame
    home, family = network.home(packet.interface), packet.family
    src, dst = (_known(network, Hop(home, family, each)) for each in (packet.src, packet.dst))
    crossing = crosses(network, probe)
    if _is_for_many(network, probe) and (crossing or home == packet.interface):
        dst = _group_mac(family, packet.dst)
    elif not crossing:
        dst = own_mac(network, home)
    stranger = STRANGER if own_mac(network, home) != STRANGER else OTHER_STRANGER + 1
    src = (src or stranger) if frame.src_mac is None else frame.src_mac
    return src, (dst or OTHER_STRANGER) if frame.dst_mac is None else frame.dst_mac


def arriving_macs(configuration: Configuration, probe: Probe) -> tuple[int, int]:
    """As `macs`. But where no rule looks at them, even a broadcast is routed with the firewall's."""
    network, interface = configuration.network, probe.packet.interface
    looked_at = bool(configuration.main.lists[RuleList.ETHER]) and interface in network.links
    if looked_at or probe.frame.dst_mac is not None or crosses(network, probe):
        return macs(network, probe)
    return STRANGER if probe.frame.src_mac is None else probe.frame.src_mac, own_mac(network, interface)


def refusal(network: Network, probe: Probe) -> str | None:
    """Why its interface does not take the frame."""
    interface, (src, dst) = probe.packet.interface, macs(network, probe)
    own = own_mac(network, interface)
    if (bridge := bridge_of(network, interface)) and (src & GROUP_BIT or not src or src == own):
        return "a bridge takes no frame from this MAC address"
    if crosses(network, probe):
        return "a bridge passes on no frame for this MAC address" if holds(RESERVED, dst) else None
    stray = dst != own and is_only_mac(network, interface) and (bridge or not dst & GROUP_BIT)
    return "it is for another MAC address than the firewall's" if stray else None


def _known(network: Network, hop: Hop) -> int | None:
    address = topology.to_address(hop.family, hop.address)
    hosts = (host.mac for host in network.hosts if any(own.ip == address for own in host.addresses))
    return neighbors(network).get(hop) or int.from_bytes(next(hosts, b""))


def _is_for_many(network: Network, probe: Probe) -> bool:
    return holds(topology_of(network).crowds[probe.packet.family], probe.packet.dst)


def _group_mac(family: int, address: int) -> int:
    if family == 6:
        return 0x3333 << 32 | address & 0xFFFFFFFF
    return 0x01005E << 24 | address & 0x7FFFFF if address >> 28 == 0xE else WHOLE_MAC
