"""The controller's way out: to a neighbor, in fragments if need be, and past the rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

from p4pf.compiler.network import Interface, Network
from p4pf.compiler.topology import Hop, Topology
from p4pf.controller.ethernet import ETHER_TYPES, encapsulate
from p4pf.controller.net.fragments import split
from p4pf.controller.net.neighbors import Neighbors, Parcel
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.net.wires import Wires
from p4pf.controller.switch.punts import Punts
from p4pf.controller.wire import Decision, Marks, Punt
from p4pf.p4src.generated.layout import (
    HOST_SIDE,
    IFACE_NONE,
    IFACE_SELF,
    Crossing,
    Flag,
    Inject,
    Policy,
    Reason,
)


class Output:
    def __init__(
        self,
        punts: Punts,
        wires: Wires,
        neighbors: Neighbors,
        counts: Counter[str],
        class_of: Callable[[int, int], int],
    ) -> None:
        self._class_of = class_of
        self._punts = punts
        self._wires = wires
        self._neighbors = neighbors
        self._counts = counts
        self.topology = Topology(Network(()))

    def route(self, packet: Packet, scope: int = IFACE_NONE, queues: int = 0) -> None:
        """`scope` is the interface on whose link a link-local destination is."""
        if self.topology.is_hosted(packet.family, packet.dst):
            self.send(packet, Hop(IFACE_SELF, packet.family, 0))
        elif hop := self.topology.next_hop(packet.family, packet.dst, scope):
            way = scope if self.topology.network.home(scope) == hop.iface else hop.iface  # a bridge's member
            self.send(packet, hop, marks=Marks(priority=self._class_of(way, queues)))
        else:
            self._punts.count_drop(Reason.NO_ROUTE)

    def answer(self, punt: Punt, ip: bytes, queues: int = 0) -> None:
        """Send a packet of our own to where a punt came from."""
        if punt.crossing.link == IFACE_NONE and not punt.crossing.bridged:
            self.route(Packet(ip), punt.in_iface, queues)
        elif punt.from_host:
            self.up(Packet(ip), punt.crossing.link, queues=queues)
        else:
            # A bridge may have no routes, and by the host's rules our copy of its routes may mislead.
            frame, marks = punt.framing(ip), Marks(priority=self._class_of(punt.in_iface, queues))
            self._punts.transmit(
                frame[6:12] + frame[:6] + frame[12:], punt.crossing.port, punt.in_iface, marks
            )

    def up(self, packet: Packet, iface: int, tag: int = 0, queues: int = 0) -> None:
        """Hand the host a packet of our own, as if the inbound pass had let it in."""
        if link := self.topology.network.links.get(iface):
            home = self.topology.links[self.topology.network.home(iface)]
            frame = encapsulate(link, home.mac, ETHER_TYPES[packet.family], packet.ip)
            decision = Decision(Policy(Flag.PASS, tag=tag, queues=queues), Policy(Flag.PASS))
            crossing = Crossing(iface, link.port or 0)
            self._punts.inject(frame, iface, Inject.OWN, decision=decision, crossing=crossing)

    def relay(self, punt: Punt, packet: Packet) -> None:
        """Let a reassembled datagram cross a bridge, or between its link and the host, in fragments again."""
        if link := self.topology.links.get(punt.crossing.link or punt.out_iface):
            port = punt.crossing.port ^ HOST_SIDE if punt.crossing.link else link.port or 0
            for ip in self._cut(packet, link, punt.fragment_size):
                self._punts.transmit(punt.framing(ip), port, punt.out_iface, punt.marks)

    def members(
        self,
        punt: Punt,
        packet: Packet,
        bridge: int,
        hop: Hop | None,
        then: Callable[[list[Interface]], None],
    ) -> None:
        """Calls `then` with those by which a packet leaves a bridge: for `hop`, or else as its frame says."""
        if hop is None:
            self._wires.find(bridge, punt.frame[:6], packet.vlan, punt.in_iface, then)
        else:
            find = partial(self._wires.find, bridge, vlan=0, came=IFACE_NONE, then=then)
            self._neighbors.deliver(hop, Parcel(packet.src, 2 * len(punt.frame), find, lambda: None))

    def send(
        self,
        packet: Packet,
        hop: Hop,
        fragment_size: int = 0,
        priority: int = 0,
        on_failure: Callable[[], None] = lambda: None,
        marks: Marks = Marks(),  # noqa: B008
    ) -> None:
        """`on_failure` is called if the neighbor never answers. The hop may name a bridge's member."""
        link = self.topology.way_out(hop.iface)
        if link is None:
            self._punts.count_drop(Reason.NO_INTERFACE)
            return
        home = self.topology.links.get(self.topology.network.home(link.id), link)

        def leave(mac: bytes) -> None:
            for ip in packets:
                self._wires.transmit(
                    link, encapsulate(home, mac, ETHER_TYPES[packet.family], ip, priority), marks
                )

        if packets := self._cut(packet, link, fragment_size):
            # `on_failure` holds on to the packet too.
            parcel = Parcel(packet.src, 2 * sum(map(len, packets)), leave, on_failure)
            self._neighbors.deliver(
                Hop(home.id, hop.family, 0 if hop.iface == IFACE_SELF else hop.address), parcel
            )

    def _cut(self, packet: Packet, link: Interface, fragment_size: int) -> list[bytes]:
        size = min(link.mtu, fragment_size or link.mtu)
        # An IPv6 fragment that came through without reassembly is its sender's to cut.
        uncuttable = bool(packet.fragment_header)
        try:
            packets = [packet.ip] if uncuttable else split(packet, size)
        except MalformedError as error:
            self._punts.count_drop(error.reason)
            return []
        if len(packets[0]) > link.mtu:
            self._punts.count_drop(Reason.TOO_BIG)
            return []
        self._counts["fragmented"] += len(packets) > 1
        return packets
