"""The session that a ruling asks for."""

from __future__ import annotations

import functools

from p4pf.compiler.evaluator.flow import Steer
from p4pf.compiler.evaluator.path import Pass, Ruling
from p4pf.compiler.protocols import ACK, SYN, TCP
from p4pf.compiler.rules import RouteKind, State, StateKind
from p4pf.controller.net.packet import Packet
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.session import Session
from p4pf.controller.state.sources import limits_connections
from p4pf.p4src.generated.layout import IFACE_SELF, Flag, Policy, Record, SessionFlag, Timeout

_FIRST_TIMEOUT = {6: Timeout.TCP_FIRST, 17: Timeout.UDP_FIRST, 1: Timeout.ICMP_FIRST, 58: Timeout.ICMP_FIRST}


def opens_connection(packet: Packet) -> bool:
    return packet.proto == TCP and packet.flags & (SYN | ACK) == SYN


def _stored(this: Pass, translates: bool, steers_replies: bool) -> int:
    """The policy as a state keeps it, or 0 if the side has none."""
    if this.outcome is None or not this.creates_state:
        return 0
    route = this.outcome.rule.rule.route
    steers = route is not None and (
        route.kind is RouteKind.ROUTE_TO or (steers_replies and route.kind is RouteKind.REPLY_TO)
    )
    return _as_state(this.policy, this.iface, translates or steers or bool(this.outcome.rtable))


@functools.lru_cache(maxsize=4096)
def _as_state(policy: Policy, iface: int, translates: bool) -> int:
    flags = policy.flags & ~Flag.LOG
    if Flag.LOG_ALL in flags:
        flags |= Flag.LOG
    if translates:
        flags |= Flag.TRANSLATES
    return policy._replace(flags=flags, iface=iface).pack()


def _max(this: Pass) -> int:
    state = this.outcome.rule.rule.state if this.outcome and this.creates_state else None
    return (state.max_states or 0) if state else 0


def _options(ruling: Ruling) -> list[State]:
    outcomes = (each.outcome for each in ruling.passes if each.creates_state)
    return [outcome.rule.rule.state for outcome in outcomes if outcome and outcome.rule.rule.state]


def new_session(
    ruling: Ruling, packet: Packet, allocator: Allocator, per_link: bool, old: Record | None = None
) -> Session:
    """`old` is the record of a session that gains a state, facing the packet."""
    leg, steers_replies = ruling.leg, ruling.reply_steer is not None
    if leg.steer and leg.steer.rtable and Flag.STATE not in ruling.inbound.policy.flags:
        # A rule that keeps no state picks the table for each packet anew.
        steer = leg.steer._replace(rtable=0)
        leg = leg._replace(steer=None if steer == Steer(leg.after.dst) else steer)
    near = _stored(ruling.inbound, leg.before != leg.middle, steers_replies)
    far = _stored(ruling.outbound, leg.middle != leg.after, steers_replies)
    if old is not None:
        record = old._replace(
            near=near or (old.near if Flag.STATE in ruling.inbound.policy.flags else 0),
            far=far or (old.far if Flag.STATE in ruling.outbound.policy.flags else 0),
        )
    else:
        record = Record(near=near, far=far, timeout=_FIRST_TIMEOUT.get(packet.proto, Timeout.OTHER_FIRST))
        if packet.proto == TCP:
            record = _for_tcp(record, ruling, packet, allocator)
    hosted = per_link and ruling.inbound.iface == IFACE_SELF, per_link and ruling.outbound.iface == IFACE_SELF
    session = Session(leg, record, ruling.reply_steer, hosted)
    session.maxes = _max(ruling.inbound), _max(ruling.outbound)
    return session


def _for_tcp(record: Record, ruling: Ruling, packet: Packet, allocator: Allocator) -> Record:
    kinds = {each.tcp for each in ruling.passes if each.creates_state}
    flags = SessionFlag.WATCH if any(map(limits_connections, _options(ruling))) else 0
    # Numbers can only be shifted from a connection's start: later, its ends have agreed on them.
    opening = opens_connection(packet)
    if opening and StateKind.SYNPROXY in kinds:
        flags |= SessionFlag.PROXY
    elif opening and StateKind.MODULATE in kinds:
        flags |= SessionFlag.MODULATE
        first, second = allocator.seq_offsets()
        record = record._replace(initiator_offset=first, responder_offset=second)
    if Flag.REASSEMBLE_TCP in ruling.inbound.policy.flags | ruling.outbound.policy.flags:
        flags |= SessionFlag.STAMPS
        if opening:
            first, second = allocator.stamp_offsets()
            record = record._replace(initiator_stamp_offset=first, responder_stamp_offset=second)
    return record._replace(flags=flags)
