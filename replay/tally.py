"""Verdicts summed by rule and by flow. Nothing is kept for a single packet."""

from __future__ import annotations

import enum
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import ACK, SYN, TCP
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import Reason
from p4pf.replay.verdicts import Verdict

SELF = "self"
_ETHER_HEADER = 14


class Change(enum.Enum):
    """How a flow's fate differs from the one that the captures show."""

    NOW_BLOCKED = "now blocked"
    NOW_PASSED = "now passed"


class Trip(NamedTuple):
    """One packet, or all the fragments of one, on its way through."""

    time: int
    came: str
    packet: Packet | None
    sent_as: Packet | None
    shown_sent: bool  # by the captures
    packets: int
    octets: int


class Exit(NamedTuple):
    interface: str | None = None
    frame: bytes | None = None  # the first that left
    watched: bool = False  # a capture would show it leaving


@dataclass(slots=True)
class RuleCount:
    flows: int = 0
    packets: int = 0
    octets: int = 0
    blocked: int = 0


@dataclass(slots=True, eq=False)
class FlowCount:
    """Both directions of a flow. Interfaces and rules are those of its first packet."""

    flow: Flow
    came: str
    went: str | None
    inbound: RuleRef | None
    outbound: RuleRef | None
    midstream: bool  # a TCP connection that was open before the capture began
    first: int
    last: int
    leaves_as: Flow | None = None
    passed: int = 0
    octets: int = 0
    blocked_by: RuleRef | None = None
    reasons: Counter[Reason] | None = None
    shown_sent: bool = False  # some packet of it
    blocked_yet_sent: bool = False
    passed_in_sight: bool = False
    aliases: tuple[Flow, ...] = ()

    @property
    def blocked(self) -> int:
        return self.reasons.total() if self.reasons else 0

    @property
    def verdict(self) -> str:
        return "pass" if not self.reasons else "mixed" if self.passed else "block"

    @property
    def change(self) -> Change | None:
        if self.midstream:
            return None  # the live firewall had a state that the capture does not explain
        if self.blocked_yet_sent:
            return Change.NOW_BLOCKED
        return Change.NOW_PASSED if self.passed_in_sight and not self.shown_sent else None


class Tally:
    def __init__(self) -> None:
        self.passed = 0
        self.reasons: Counter[Reason] = Counter()
        self.rules: defaultdict[RuleRef, RuleCount] = defaultdict(RuleCount)
        self.flows: list[FlowCount] = []
        self._by_tuple: dict[Flow, FlowCount] = {}

    def add(self, trip: Trip, verdict: Verdict, way_out: Exit) -> None:
        if verdict.passed:
            self.passed += trip.packets
        else:
            self.reasons[verdict.reason] += trip.packets
        for ref in verdict.counted:
            count = self.rules[ref]
            count.packets += 1
            count.octets += trip.octets + (_ETHER_HEADER if ref.rule.ether else 0)
        if blocker := verdict.blocked_by:
            self.rules[blocker].blocked += 1
        if trip.packet is not None:
            self._add_to_flow(self._flow_of(trip, trip.packet, verdict, way_out), trip, verdict, way_out)

    def _add_to_flow(self, count: FlowCount, trip: Trip, verdict: Verdict, way_out: Exit) -> None:
        count.last = max(count.last, trip.time)
        count.octets += trip.octets
        count.shown_sent |= trip.shown_sent
        if verdict.passed:
            count.passed += trip.packets
            count.passed_in_sight |= way_out.watched
        else:
            count.reasons = count.reasons or Counter()
            count.reasons[verdict.reason] += trip.packets
            count.blocked_by = count.blocked_by or verdict.blocked_by
            count.blocked_yet_sent |= trip.shown_sent

    def _flow_of(self, trip: Trip, packet: Packet, verdict: Verdict, way_out: Exit) -> FlowCount:
        quoted = packet.quoted
        if quoted is not None and (about := self._by_tuple.get(quoted.flow.reverse())):
            return about
        flow = packet.flow
        count = self._by_tuple.get(flow)
        if count is None:
            midstream = packet.proto == TCP and packet.has_transport and packet.flags & (SYN | ACK) != SYN
            rules = verdict.inbound, verdict.outbound
            count = FlowCount(flow, trip.came, way_out.interface, *rules, midstream, trip.time, trip.time)
            self.flows.append(count)
            self._by_tuple[flow] = count
            self._by_tuple.setdefault(flow.reverse(), count)
            for ref in set(verdict.counted):
                self.rules[ref].flows += 1
        if flow == count.flow and (verdict.evaluated or not count.passed):
            self._follow_translation(count, trip.sent_as, way_out)
        return count

    def _follow_translation(self, count: FlowCount, sent_as: Packet | None, way_out: Exit) -> None:
        """Replies come to the tuple that the flow leaves as, here and on the live firewall."""
        if way_out.frame is not None:
            count.leaves_as, count.went = Packet.parse(way_out.frame).flow, way_out.interface
        translated = (
            each for each in (count.leaves_as, sent_as and sent_as.flow) if each and each != count.flow
        )
        if aliases := tuple({each.reverse() for each in translated} - {count.flow}):
            for alias in count.aliases:
                if self._by_tuple.get(alias) is count and alias != count.flow.reverse():
                    del self._by_tuple[alias]
            count.aliases = aliases
            self._by_tuple.update(dict.fromkeys(aliases, count))
