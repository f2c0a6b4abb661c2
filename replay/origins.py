"""Carries a packet that was not captured on arrival back to where, and as what, it must have arrived."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from p4pf.compiler.analysis.framing import bridge_of
from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import RST
from p4pf.controller.net import families, related
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.state.session import Session
from p4pf.p4src.generated.layout import IFACE_SELF
from p4pf.replay.notes import Note
from p4pf.replay.observations import Observation
from p4pf.replay.sides import Sides, Way

REMEMBERED = 1024

K = TypeVar("K")
V = TypeVar("V")


class Arrival(NamedTuple):
    link: Interface | None  # None for the firewall's own
    packet: Packet


def remember(recent: OrderedDict[K, V], key: K, value: V, most: int = REMEMBERED) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > most:
        recent.popitem(last=False)


def _mark(packet: Packet) -> tuple[Flow, int, int]:
    return packet.flow, packet.flags, packet.icmp_type


class Origins:
    def __init__(self, sides: Sides, find: Callable[[Flow], Session | None]) -> None:
        self._sides = sides
        self._find = find
        self._answers: OrderedDict[tuple[Flow, int, int], int] = OrderedDict()
        self._datagrams: OrderedDict[tuple[int, int, int], Flow] = OrderedDict()

    def expect(self, answer: Packet) -> None:
        """The firewall has answered a packet itself, so the capture may show the live one doing so too."""
        remember(self._answers, _mark(answer), self._answers.get(_mark(answer), 0) + 1)

    def trace(self, packet: Packet, observation: Observation) -> Arrival | Note:
        way = observation.place.way
        if self._answers.get(mark := _mark(packet)):
            self._answers[mark] -= 1
            return Note.SENT
        restored = self._untranslated(packet, way)
        before = restored or packet
        if self._sides.is_own(before.family, before.src) and way is Way.SENT:
            return Arrival(None, before) if self._is_own_traffic(before, restored is not None) else Note.SENT
        link = (
            observation.bridged_from if observation.crosses else self._sides.origin(before.family, before.src)
        )
        if observation.crosses and link is None and (on := observation.place.interface):
            link = bridge_of(self._sides.network, on.id)
        if way is Way.SENT and (link is None or link.id in self._sides.captured):
            return Note.SENT
        if self._sides.is_mapped(before.family, before.src):
            return Note.SENT
        return Note.UNPLACED if link is None or link.port is None else Arrival(link, before)

    def _is_own_traffic(self, packet: Packet, has_session: bool) -> bool:
        if IFACE_SELF in self._sides.captured or self._sides.behind(packet.family, packet.dst) is None:
            return False
        if has_session:
            return True
        # Either the replay makes these itself, or they belong to a packet that it did not pass.
        answers = (packet.is_answer or packet.flags & RST) and self._sides.network.own_host is None
        return not (answers or packet.is_error or packet.fragment)

    def _leg(self, flow: Flow, way: Way) -> Leg | None:
        """The direction of a session that leaves as `flow`."""
        if way is Way.EITHER and self._find(flow):
            return None
        session = self._find(flow.reverse())
        if session is None:
            return None
        leg = session.leg(reverse=session.forward.after != flow)
        return leg if leg.after == flow else None

    def _untranslated(self, packet: Packet, way: Way) -> Packet | None:
        """The packet before its session translated it. None if it has no session."""
        datagram = packet.src, packet.dst, packet.ident
        if packet.fragment_offset:
            ends = self._datagrams.get(datagram)
            return ends and Packet(related.translate(packet, ends))
        if packet.is_error:
            return self._untranslated_error(packet, way)
        leg = self._leg(packet.flow, way)
        if leg is None:
            return None
        if leg.changes_family:
            crossed = None if packet.fragment else Packet(families.crossed(packet, leg.before))
            return crossed and Packet(related.translate(crossed, leg.before))
        if packet.fragment:
            remember(self._datagrams, datagram, leg.before)
        return packet if leg.before == leg.after else Packet(related.translate(packet, leg.before))

    def _untranslated_error(self, packet: Packet, way: Way) -> Packet | None:
        quoted = packet.quoted
        leg = self._leg(quoted.flow.reverse(), way) if quoted else None
        if leg is None:
            return None
        src = leg.before.src if packet.src == leg.after.src or leg.changes_family else packet.src
        translate = families.translate_error if leg.changes_family else related.translate_error
        try:
            return Packet(translate(packet, src, leg.before.dst, leg.before.reverse()))
        except MalformedError:
            return None
