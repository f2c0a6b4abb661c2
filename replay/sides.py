"""Where a captured frame was, and whether it was coming to the firewall or going from it."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable
from typing import NamedTuple

from p4pf.compiler.addresses import Family, Prefix
from p4pf.compiler.analysis.framing import bridge_of, crosses, may_route, stays_on_link
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.evaluator import Configuration, pool_members
from p4pf.compiler.evaluator.copies import copy_hop
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.network import Interface, Network
from p4pf.compiler.topology import Topology, is_link_local, to_address
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import IFACE_SELF
from p4pf.replay.capture import Frame
from p4pf.replay.notes import Note


class Way(enum.Enum):
    ARRIVED = enum.auto()
    SENT = enum.auto()
    EITHER = enum.auto()  # taken somewhere along its path
    ACROSS = enum.auto()  # one way or the other over a bridge, until `Stations` has found which


class Place(NamedTuple):
    way: Way
    interface: Interface | None = None  # where it was captured
    group_mac: bytes | None = None  # if it arrived by the link's broadcast or multicast


def named(network: Network, device: str) -> Interface | None:
    """The interface with a port that has this name, in net.toml, in Linux or in a lab."""
    for each in (*network.interfaces, *network.ports.values()):
        if each.port is not None and device in (each.name, each.device):
            return each
    return next((each for port, each in network.ports.items() if device == f"fw-eth{port}"), None)


class Sides:
    def __init__(self, config: Configuration, captured: Iterable[Interface]) -> None:
        self.config, self.network = config, config.network
        self.topology = Topology(self.network)
        self.captured: set[int] = set()  # the interfaces whose arrivals are all in the captures
        self.shows_sent: set[int] = set()  # those of them whose capture has frames that the firewall sent
        for interface in captured:
            self._cover(interface)
        self._links = list(self.network.links.values())
        self._macs = {each.mac for each in self._links}
        self._proven: set[int] = set()  # interfaces whose MAC address in net.toml is the captured one
        self._devices: dict[str, Interface | None] = {}
        self._pools = {
            (entry.family, Family(entry.family).bits - entry.length, entry.value)
            for ref in config.refs()
            if ref.rule.nat
            for family in (4, 6)
            for entry in pool_members(config, ref, ref.rule.nat, family)
        }
        rules = [ref.rule for ref in config.refs()]
        self._mapped = [
            rule.dst.address for rule in rules if rule.af_to and isinstance(rule.dst.address, Prefix)
        ]
        self.changes_family = any(rule.af_to for rule in rules)
        hops = (copy_hop(self.network, rule, family) for rule in filter(copies, rules) for family in Family)
        self._copied_to = {(hop.iface, hop.family) for hop in hops if hop}
        self._members: dict[tuple[int, int], Interface] = {
            (own.version, int(own.ip)): on
            for host in self.network.hosts
            if (on := self.network.interface(host.on)) and bridge_of(self.network, on.id)
            for own in host.addresses
        }
        self.behind = functools.lru_cache(4096)(self._behind)

    def _cover(self, interface: Interface) -> None:
        children = (each.id for each in self.network.interfaces if each.parent == interface.name)
        self.captured.update((interface.id, *children))
        for bridge, members in self.network.bridges.items():
            if all(each.id in self.captured for each in members):
                self.captured.add(bridge)

    def _behind(self, family: int, address: int) -> Interface | None:
        """The interface by which the routes reach another host."""
        if not self.topology.is_other_host(0, family, address) or is_link_local(family, address):
            return None
        route = self.network.route(to_address(family, address))
        return route.interface if route and route.interface.carries else None

    def member_of(self, family: int, address: int) -> Interface | None:
        """The member of a bridge on which net.toml has this host."""
        return self._members.get((family, address))

    def origin(self, family: int, address: int) -> Interface | None:
        """As `behind`, with a member in place of a bridge where only one is left that it could be."""
        link = self.member_of(family, address) or self.behind(family, address)
        unseen = [
            each
            for each in self.network.bridges.get(link.id if link else 0, ())
            if each.id not in self.captured
        ]
        return unseen[0] if len(unseen) == 1 else link

    def is_mapped(self, family: int, address: int) -> bool:
        """Whether it stands for a host of the other family."""
        return any(each.family == family and each.value <= address <= each.last for each in self._mapped)

    def is_copy(self, on: Interface, packet: Packet) -> bool:
        """Whether it is where `dup-to` sends copies, and neither of its ends lies that way."""
        home, family = self.network.home(on.id), packet.family
        if (home, family) not in self._copied_to:
            return False
        ends = (self.behind(family, packet.src), self.behind(family, packet.dst))
        return all(each is None or each.id != home for each in ends)

    def crosses(self, frame: Frame, on: Interface, packet: Packet, way: Way | None) -> bool:
        """Whether it is on its way over a bridge, and neither for the firewall's MAC address nor from it."""
        if (bridge := bridge_of(self.network, on.id)) is None:
            return False
        if frame.vlans or not may_route(self.network, bridge):
            return True
        if bridge.mac in (frame.src_mac, frame.dst_mac):
            return False
        if frame.dst_mac and (bridge.id in self._proven or (way and bridge.mac_is_set)):
            return True
        source = self.network.exit(packet.family, packet.src)
        near = stays_on_link(bridge, source) or is_link_local(packet.family, packet.src) or not packet.src
        return near and crosses(self.network, Probe(packet.descriptor(on.id)))

    def is_own(self, family: int, address: int) -> bool:
        return self.topology.is_ours(0, family, address)

    def locate(self, frame: Frame, on: Interface | None) -> Interface | Note | None:
        """The interface that a frame was captured on, if anything says so, or why it is to be skipped."""
        if frame.loopback:
            return Note.BYSTANDER
        if on is None and frame.device is not None:
            if frame.device not in self._devices:
                self._devices[frame.device] = found = named(self.network, frame.device)
                if found is not None:
                    self._cover(found)
            on = self._devices[frame.device]
        if on is None:
            return self._by_link(frame)
        if not frame.vlans or frame.vlans == (on.vlan,):
            return on
        tagged = self.network.by_port(on.port or 0, frame.vlans[0])
        tagged = tagged or (on if bridge_of(self.network, on.id) else None)
        return tagged if tagged and on.vlan is None and len(frame.vlans) == 1 else Note.UNKNOWN_VLAN

    def _by_link(self, frame: Frame) -> Interface | None:
        ends = (frame.src_mac, frame.dst_mac)
        if not frame.vlans and self._macs.isdisjoint(ends):
            return None
        fitting = [each for each in self._links if frame.vlans == ((each.vlan,) if each.vlan else ())]
        if len(fitting) > 1 or not frame.vlans:
            fitting = [each for each in fitting if each.mac in ends]
        return fitting[0] if len(fitting) == 1 else None

    def by_macs(self, frame: Frame, on: Interface, way: Way | None) -> Place | Note | None:
        """What the link's header says, which is the best evidence. `way` is set if the file has only one."""
        home = bridge_of(self.network, on.id) or on
        if home.mac in (frame.src_mac, frame.dst_mac):
            self._proven.add(home.id)
        if way is Way.SENT or (way is None and frame.src_mac == home.mac):
            return self.sent(on)
        if frame.dst_mac and (way or home.id in self._proven):
            if frame.dst_mac[0] & 1:
                return Place(Way.ARRIVED, on, frame.dst_mac)
            if frame.dst_mac == home.mac or home is not on:
                return Place(Way.ARRIVED, on)
            return Note.BYSTANDER if on.id in self._proven else Place(Way.ARRIVED, on)
        return None

    def by_addresses(self, frame: Frame, on: Interface | None, packet: Packet) -> Place | Note:
        family, src, dst = packet.family, packet.src, packet.dst
        if on is None:
            ours = self.is_own(family, src) and not self.is_own(family, dst)
            return Place(Way.SENT if frame.outbound or ours else Way.EITHER)
        if on.id == IFACE_SELF:
            return Place(Way.ARRIVED, on) if self.is_own(family, src) else self.sent(on)
        if self.topology.is_ours(on.id, family, dst):
            return Place(Way.ARRIVED, on)
        if self.topology.is_ours(on.id, family, src):
            return self.sent(on)
        source, destination = self.behind(family, src), self.behind(family, dst)
        home = bridge_of(self.network, on.id) or on
        if destination is None or destination.id != home.id or not (source or self.is_mapped(family, src)):
            return Place(Way.ARRIVED, on)
        if source is None or source.id != home.id:
            return self.sent(on)
        # Both ends lie this way: either the firewall stands in for one, or it has no part in this.
        near_src, near_dst = (self._is_near(home, family, address) for address in (src, dst))
        if near_src and near_dst:
            near_src, near_dst = (self._in_pool(family, address) for address in (src, dst))
            if near_src == near_dst:
                return Note.BYSTANDER
        return self.sent(on) if near_src else Place(Way.ARRIVED, on)

    def sent(self, on: Interface) -> Place:
        if on.id in self.captured:
            self.shows_sent.add(on.id)
        return Place(Way.SENT, on)

    def _is_near(self, on: Interface, family: int, address: int) -> bool:
        host = to_address(family, address)
        return self._in_pool(family, address) or any(host in own.network for own in on.addresses)

    def _in_pool(self, family: int, address: int) -> bool:
        return any(kind == family and not (start ^ address) >> bits for kind, bits, start in self._pools)
