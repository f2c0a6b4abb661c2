"""Feeds observations to the firewall, and hands on each verdict."""

from __future__ import annotations

from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from p4pf.compiler.network import Interface
from p4pf.controller.ethernet import ETHER_ARP, link_header
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import Reason
from p4pf.replay.capture import Writer
from p4pf.replay.notes import Note
from p4pf.replay.observations import Observation
from p4pf.replay.origins import Origins
from p4pf.replay.rig import Effects, Header, Rig
from p4pf.replay.sides import Sides, Way
from p4pf.replay.stations import Stations
from p4pf.replay.tally import SELF, Exit, Tally, Trip
from p4pf.replay.verdicts import Verdict, departures, verdict_of

_Key = tuple[str, int, int, int, int]


@dataclass(slots=True)
class _Datagram:
    """Fragments that wait in the controller, and will share one verdict."""

    began: int  # on the rig's clock
    trip: Trip
    offsets: set[int] = field(default_factory=set)


def _joined(held: Trip, trip: Trip) -> Trip:
    """The first fragment speaks for all: only it has ports."""
    first = trip if trip.packet and not trip.packet.fragment_offset else held
    shown = held.shown_sent or trip.shown_sent
    return first._replace(shown_sent=shown, packets=held.packets + 1, octets=held.octets + trip.octets)


class Player:
    def __init__(self, rig: Rig, sides: Sides, notes: Counter[Note], passed: Writer | None) -> None:
        self.tally = Tally()
        self._rig = rig
        self._sides = sides
        self._notes = notes
        self.stations = Stations(sides, notes)
        self._header = Header()  # of the packet in hand
        self._passed = passed
        self._origins = Origins(sides, rig.session_of)
        self._registry = rig.firewall.rules.config.registry
        options = rig.firewall.rules.options
        self._most_held, self._longest_held = options.limits["frags"], options.timeouts["frag"] * 10**9
        self._held: OrderedDict[_Key, _Datagram] = OrderedDict()

    def play(self, observation: Observation) -> None:
        self._notes[Note.BACKWARDS] += not self._rig.advance(observation.time)
        self._give_up_fragments()
        (way, link, _), packet = observation.place, observation.packet
        if way is not Way.ARRIVED:
            found = self._origins.trace(packet, observation) if packet else Note.SENT
            if isinstance(found, Note):
                self._notes[found] += 1
                return
            link, packet = found
            self._notes[Note.CARRIED_BACK] += way is Way.SENT
        shown = way is Way.SENT or observation.sent_as is not None
        came = link.name if link else SELF
        trip = Trip(observation.time, came, packet, observation.sent_as, shown, 1, len(observation.ip))
        if packet is not None and packet.fragment:
            self._play_fragment(observation, link, packet, trip)
        else:
            self._conclude(observation, link, trip, *self._run(observation, link, packet, trip))

    def finish(self) -> None:
        self._most_held = 0
        self._give_up_fragments()

    def _run(
        self, observation: Observation, link: Interface | None, packet: Packet | None, trip: Trip
    ) -> tuple[Effects, Verdict]:
        if trip.packet is not None:
            self._rig.expect(trip.packet, trip.sent_as, observation.answer_seq)
        self._header = self.stations.header(self._rig, link, observation, packet)
        family, ip = (packet.family, packet.ip) if packet else (observation.family, observation.ip)
        effects = self._rig.arrive(link, family, ip, self._header)
        return effects, verdict_of(effects, self._registry)

    def _play_fragment(
        self, observation: Observation, link: Interface | None, packet: Packet, trip: Trip
    ) -> None:
        key = trip.came, packet.family, packet.src, packet.dst, packet.ident
        datagram = self._held.get(key)
        whole = _joined(datagram.trip, trip) if datagram else trip
        effects, verdict = self._run(observation, link, packet, whole)
        if not verdict.held:
            self._held.pop(key, None)
            self._conclude(observation, link, whole, effects, verdict)
        elif datagram and effects.drops and packet.fragment_offset in datagram.offsets:
            repeat = trip._replace(packet=whole.packet, shown_sent=False)
            self.tally.add(repeat, Verdict(Reason.FRAGMENT), Exit())
        else:
            datagram = self._held.setdefault(key, _Datagram(self._rig.clock, whole))
            datagram.trip = whole
            datagram.offsets.add(packet.fragment_offset)

    def _give_up_fragments(self) -> None:
        while self._held:
            oldest = next(iter(self._held.values()))
            if len(self._held) <= self._most_held and self._rig.clock - oldest.began <= self._longest_held:
                break
            self._held.popitem(last=False)
            self.tally.add(oldest.trip, Verdict(Reason.FRAGMENT), Exit())

    def _conclude(
        self, observation: Observation, link: Interface | None, trip: Trip, effects: Effects, verdict: Verdict
    ) -> None:
        network = self._sides.network
        left = departures(effects, verdict, network, trip.packet) if verdict.forwarded else []
        if left:
            way, first = left[0]
            self.tally.add(trip, verdict, Exit(way.name, first, way.id in self._sides.shows_sent))
            for way, frame in left if self._passed else ():
                self._write(observation, way, _same_every_time(frame, trip.packet), outbound=True)
            return
        for _, frame in effects.sent:
            if link_header(frame)[0] != ETHER_ARP:
                self._origins.expect(Packet.parse(frame))
        went = None if verdict.out_iface is None else network.by_id(verdict.out_iface)
        self.tally.add(trip, verdict, Exit(SELF if verdict.to_self else went.name if went else None))
        if verdict.to_self and link is not None:
            frame = self._rig.framed(link, observation.family, observation.ip, self._header)
            self._write(observation, link, frame, outbound=False)

    def _write(self, observation: Observation, link: Interface, frame: bytes, *, outbound: bool) -> None:
        if self._passed is not None:
            # Padding must not pass for data that was captured.
            end = link_header(frame)[2] + observation.kept if observation.kept < len(observation.ip) else None
            self._passed.write(observation.time, link.name, frame[:end], len(frame), outbound=outbound)


def _same_every_time(frame: bytes, original: Packet | None) -> bytes:
    """The controller gives IPv6 fragments a secret id. This puts the sender's back."""
    if original is None or original.family != 6 or not original.fragment:
        return frame
    if (packet := Packet.parse(frame)).family != 6:
        return frame
    at = link_header(frame)[2] + packet.fragment_header + 4
    return frame[:at] + original.ident.to_bytes(4) + frame[at + 4 :] if packet.fragment else frame
