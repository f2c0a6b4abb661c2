"""Which member of a bridge each host is behind. The live bridge heard that in frames which a replay skips."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator

from p4pf.compiler.analysis import framing
from p4pf.compiler.analysis.probes import Framing, Probe
from p4pf.compiler.evaluator import RuleList
from p4pf.compiler.network import Interface
from p4pf.compiler.topology import Hop
from p4pf.controller.ethernet import is_station
from p4pf.controller.net.packet import Packet
from p4pf.replay.notes import Note
from p4pf.replay.observations import Observation
from p4pf.replay.origins import remember
from p4pf.replay.rig import Header, Rig
from p4pf.replay.sides import Place, Sides, Way

MOST_STATIONS = 65536
_TELL_EVERY = 30 * 10**9  # nanoseconds, well before the firewall forgets


class Stations:
    def __init__(self, sides: Sides, notes: Counter[Note]) -> None:
        self._sides, self._network, self._notes = sides, sides.network, notes
        self._has_ether_rules = bool(sides.config.main.lists[RuleList.ETHER])
        self._members: OrderedDict[tuple[int, bytes], Interface | None] = OrderedDict()
        """By bridge and MAC address. None is any member that is not captured."""
        self._told: OrderedDict[tuple[int, Hop | None, bytes], int] = OrderedDict()

    def placed(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        """Decides the way of each frame that crosses a bridge. They must come in order of time."""
        for observation in observations:
            way, on, _ = observation.place
            if way is Way.ACROSS and on is not None:
                came = self._find_sender(on, observation)
                arrived = came is not None and came.id == on.id
                observation.place = Place(Way.ARRIVED, on) if arrived else self._sides.sent(on)
                observation.bridged_from = came
            yield observation

    def _find_sender(self, on: Interface, observation: Observation) -> Interface | None:
        """It is where net.toml says, or else where it is first seen, unless its peer is there."""
        bridge, (src, dst), packet = (
            self._network.home(on.id),
            self._macs(on, observation),
            observation.packet,
        )
        others = [each for each in self._network.bridges[bridge] if each.id != on.id]
        unseen = [each for each in others if each.id not in self._sides.captured]
        listed = (
            [self._sides.member_of(packet.family, end) for end in (packet.src, packet.dst)] if packet else []
        )
        sender, peer = (
            (listed[index] if listed else None) or self._members.get((bridge, mac))
            for index, mac in enumerate((src, dst))
        )
        if observation.outbound is not None:
            sender = on if not observation.outbound else sender if sender is not on else None
        if (
            sender is None
            and unseen
            and (observation.outbound or peer is on or (bridge, src) in self._members)
        ):
            sender = unseen[0] if len(unseen) == 1 else None
        elif sender is None and observation.outbound:
            return None
        elif sender is None:
            self._notes[Note.SIDE_GUESSED] += bool(unseen) and peer is None
            sender = on
        remember(self._members, (bridge, src), sender, MOST_STATIONS)
        return sender

    def _macs(self, link: Interface, observation: Observation) -> tuple[bytes, bytes]:
        """As captured. A host that shows none gets one for its address, unless net.toml lists it."""
        packet = observation.packet
        ends = (0, 0) if packet is None else (packet.src, packet.dst)
        made_up = [b"\x06\x00" + (address % 0xFFFFFFFB).to_bytes(4) for address in ends]
        if packet is not None and None in observation.macs:
            probe = Probe(packet.descriptor(link.id), frame=Framing(crosses=True))
            for index, mac in enumerate(framing.macs(self._network, probe)):
                if mac not in (framing.STRANGER, framing.OTHER_STRANGER) and (
                    index == 0 or link.id != self._network.home(link.id)
                ):
                    made_up[index] = mac.to_bytes(6)
        return observation.macs[0] or made_up[0], observation.macs[1] or made_up[1]

    def header(
        self, rig: Rig, link: Interface | None, observation: Observation, packet: Packet | None
    ) -> Header:
        """That with which `packet` arrives. The firewall is first told where the hosts are."""
        way, _, group = observation.place
        if link is None or not (self._network.bridges or self._has_ether_rules):
            return Header(group)
        src, dst = self._macs(link, observation)
        sent = observation.sent or (observation if way is Way.SENT else None)
        if sent and sent.packet and (on := sent.place.interface):
            self._tell(rig, on, self._macs(on, sent)[1], None if sent.crosses else sent.packet, "dst")
        if observation.crosses:
            return Header(dst, src, observation.vlan)
        if way is not Way.ARRIVED and packet is not None:
            # The captured header is that of another link.
            src = self._macs(link, Observation(0, observation.place, packet.family, b"", 0, packet))[0]
        self._tell(rig, link, src, packet, "src")
        return Header(group, src)

    def _tell(self, rig: Rig, link: Interface, mac: bytes, packet: Packet | None, end: str) -> None:
        """That a station is on a link and, with a packet, that it is the way to one end of that."""
        home = self._network.home(link.id)
        if (
            not is_station(mac)
            or link.id not in self._network.links
            or not (home != link.id or self._has_ether_rules)
        ):
            return
        hop = packet and self._sides.topology.next_hop(packet.family, getattr(packet, end), link.id)
        key = link.id, hop if hop and hop.iface == home else None, mac
        if rig.clock - self._told.get(key, -_TELL_EVERY) >= _TELL_EVERY:
            remember(self._told, key, rig.clock, MOST_STATIONS)
            rig.introduce(link, mac, key[1])
