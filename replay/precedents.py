"""Has the controller choose ports and offsets as the live firewall did, so that captured replies fit."""

from __future__ import annotations

from functools import partial

from p4pf.compiler.protocols import ACK, SEQUENCE_SPACE, SYN, TCP
from p4pf.controller.net.packet import Packet
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.precedent import Precedent
from p4pf.controller.state.record import PeerFlag, SessionFlag
from p4pf.controller.state.session import Session
from p4pf.controller.state.table import StateTable
from p4pf.replay.rig import Rig


def _offsets(before: Packet, after: Packet) -> tuple[int, int]:
    """What was added to a segment's sequence number, and to its timestamp."""
    if before.proto != TCP:
        return 0, 0
    first, second = before.timestamps, after.timestamps
    stamp = second[0] - first[0] if first and second else 0
    return (after.seq - before.seq) % SEQUENCE_SPACE, stamp % SEQUENCE_SPACE


def prepare(rig: Rig, packet: Packet, sent_as: Packet | None, answer_seq: int | None) -> None:
    """Call before a packet arrives. With no sent copy nothing is shifted: no peer was seen to expect that."""
    states = rig.firewall.states
    opening = packet.flags & SYN and sent_as is not None
    offsets = _offsets(packet, sent_as) if opening and sent_as else (0, 0)
    states.pools.precedent = Precedent((sent_as or packet).flow, *offsets, answer_seq)
    if packet.flags & ACK and any(offsets):
        # The responder's offsets were settled with the session, but only show now.
        flow = packet.flow
        session = states.store.by_key.get(key_of(flow))
        if session is not None and session.forward.before != flow and _awaits_offsets(session):
            rig.do(partial(states.installer.remove, session, partial(_restart, states, session, *offsets)))


def _awaits_offsets(session: Session) -> bool:
    record = session.record
    shifts = record.flags & (SessionFlag.MODULATE | SessionFlag.STAMPS)
    answered = record.peers()[1].flags & PeerFlag.SEEN
    chosen = record.responder_offset or record.responder_stamp_offset
    return bool(shifts) and not (record.flags & SessionFlag.PROXY or answered or chosen)


def _restart(states: StateTable, old: Session, seq_offset: int, stamp_offset: int) -> None:
    record = old.record._replace(
        responder_offset=seq_offset if old.record.flags & SessionFlag.MODULATE else 0,
        responder_stamp_offset=stamp_offset if old.record.flags & SessionFlag.STAMPS else 0,
    )
    session = Session(old.forward, record, old.reply_steer)
    if states.admit(session):
        states.installer.install(session, lambda _: None)
