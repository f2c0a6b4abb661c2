"""Has the controller choose ports and offsets as the live firewall did, so that captured replies fit."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import partial

from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.members import Members, Target
from p4pf.compiler.protocols import SEQUENCE_SPACE, SYN, TCP
from p4pf.compiler.rules import Pool
from p4pf.controller.net.packet import Packet
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.record import peers
from p4pf.controller.state.session import Session
from p4pf.controller.state.table import StateTable
from p4pf.p4src.generated.layout import PeerFlag, SessionFlag


def _offsets(before: Packet, after: Packet) -> tuple[int, int]:
    """What was added to a segment's sequence number, and to its timestamp."""
    if before.proto != TCP:
        return 0, 0
    first, second = before.options.timestamps, after.options.timestamps
    stamp = second[0] - first[0] if first and second else 0
    return (after.seq - before.seq) % SEQUENCE_SPACE, stamp % SEQUENCE_SPACE


class CapturedAllocator(Allocator):
    """It stands in for chance, and only within what the rules allow."""

    lends = False
    lucky = False  # whether every `probability` rule matches

    def __init__(self, entropy: random.Random) -> None:
        super().__init__(entropy)
        self._leaves_as: Flow | None = None
        self._offsets = (0, 0)
        self._answer_seq: int | None = None  # of the SYN-ACK that the initiator got

    def expect(self, packet: Packet, sent_as: Packet | None, answer_seq: int | None) -> None:
        """Call before a packet arrives. With no sent copy nothing is shifted: no peer expects that."""
        self._leaves_as, self._answer_seq = (sent_as or packet).flow, answer_seq
        self._offsets = _offsets(packet, sent_as) if packet.flags & SYN and sent_as else (0, 0)

    def addresses(
        self, ref: RuleRef, purpose: str, pool: Pool, flow: Flow, members: Members
    ) -> Iterator[Target]:
        if (sent := self._leaves_as) and purpose != "route":
            yield from filter(None, [members.find(sent.dst if purpose == "rdr" else sent.src)])
        yield from super().addresses(ref, purpose, pool, flow, members)

    def ports(self, allowed: range) -> Iterator[int]:
        if self._leaves_as and self._leaves_as.sport in allowed:
            yield self._leaves_as.sport
        yield from super().ports(allowed)

    def draw(self) -> int:
        return 0 if self.lucky else super().draw()

    def seq_offsets(self) -> tuple[int, int]:
        return (self._offsets[0], 0) if self._leaves_as else super().seq_offsets()

    def stamp_offsets(self) -> tuple[int, int]:
        return (self._offsets[1], 0) if self._leaves_as else super().stamp_offsets()

    def proxy_seqs(self, syn_seq: int, cookie: int | None) -> tuple[int, int]:
        if self._answer_seq is None:
            return super().proxy_seqs(syn_seq, cookie)
        return self._answer_seq, (syn_seq + self._offsets[0]) % SEQUENCE_SPACE

    def correct(self, states: StateTable, packet: Packet) -> None:
        """The responder's offsets were settled with the session, but only show in its SYN-ACK."""
        session = states.store.by_key.get(key_of(packet.flow))
        if (
            session
            and session.forward.before != packet.flow
            and any(self._offsets)
            and _awaits_offsets(session)
        ):
            states.lifecycle.end(session, partial(_restart, states, session, *self._offsets))


def _awaits_offsets(session: Session) -> bool:
    record = session.record
    shifts = record.flags & (SessionFlag.MODULATE | SessionFlag.STAMPS)
    answered = peers(record)[1].flags & PeerFlag.SEEN
    chosen = record.responder_offset or record.responder_stamp_offset
    return bool(shifts) and not (record.flags & SessionFlag.PROXY or answered or chosen)


def _restart(states: StateTable, old: Session, seq_offset: int, stamp_offset: int) -> None:
    record = old.record._replace(
        responder_offset=seq_offset if old.record.flags & SessionFlag.MODULATE else 0,
        responder_stamp_offset=stamp_offset if old.record.flags & SessionFlag.STAMPS else 0,
    )
    session = Session(old.forward, record, old.reply_steer)
    states.claims.take(session)
    states.lifecycle.start(session, lambda *_: None)
