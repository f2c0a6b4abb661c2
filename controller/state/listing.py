"""A session as the states that pf would list."""

from __future__ import annotations

from collections.abc import Iterator

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import TCP
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.state.record import facing, peers, scale
from p4pf.controller.state.session import Session
from p4pf.controller.state.sources import tracks_sources
from p4pf.controller.state.timeouts import Timeouts
from p4pf.controller.state.view import Endpoint, PeerView, State
from p4pf.p4src.generated.layout import Flag, Peer, PeerPhase, SessionFlag

_DATAGRAM_PHASES = ("NO_TRAFFIC", "SINGLE", "MULTIPLE")


def _peer(flow: Flow, peer: Peer, offset: int, proxied: bool) -> PeerView:
    if flow.proto == TCP:
        phase = "PROXY" if proxied else PeerPhase(peer.phase).name
    else:
        phase = "0" if flow.is_icmp else _DATAGRAM_PHASES[peer.phase]
    return PeerView(phase, peer.packets, peer.octets, peer.seqlo, peer.seqhi, offset, scale(peer))


def states_of(session: Session, timeouts: Timeouts, rules: ActiveRules, now: int) -> Iterator[State]:
    """Its states, by the record as last read. One that has expired has no time left."""
    deadlines = timeouts.deadlines(session.record)
    proxied = bool(session.record.flags & SessionFlag.PROXY)
    for side in session.sides():
        record = facing(session.record, side.reversed)
        before, after, policy = side.before, side.after, side.policy
        src, dst = peers(record)
        ref = rules.rule_of(policy.rule)
        yield State(
            id=(record.generation << 24 | session.slot) << 1 | side.far,
            direction="in" if side.inbound else "out",
            iface=policy.iface,
            bound=Flag.BOUND in policy.flags,
            family=before.family,
            proto=before.proto,
            src=Endpoint(before.src, before.sport),
            dst=Endpoint(before.dst, before.dport),
            new_src=Endpoint(after.src, after.sport),
            new_dst=Endpoint(after.dst, after.dport),
            src_peer=_peer(before, src, record.initiator_offset, proxied),
            dst_peer=_peer(before, dst, record.responder_offset, proxied),
            age=max(0, now - record.created) / 1e6,
            expires_in=max(0, deadlines[side.far] - now) / 1e6,
            rule=policy.rule,
            matches=policy.matches,
            sloppy=Flag.SLOPPY in policy.flags,
            # Anything more for `p4pfctl -vss` to show, by name.
            details={},
            source_tracked=ref is not None and tracks_sources(ref.rule.state),
        )
