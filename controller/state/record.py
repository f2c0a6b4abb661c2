"""What follows from a session's record."""

from __future__ import annotations

from p4pf.p4src.generated.layout import Flag, Peer, PeerFlag, Policy, Record

_URGENT = Policy(Flag.URGENT).pack()
REVERSED = Policy(Flag.REVERSED).pack()


def is_empty(record: Record) -> bool:
    return not (record.near or record.far)


def is_urgent(record: Record) -> bool:
    return bool((record.near | record.far) & _URGENT)


def peers(record: Record) -> tuple[Peer, Peer]:
    return Peer.unpack(record.initiator), Peer.unpack(record.responder)


def scale(peer: Peer) -> int | None:
    return peer.shift if PeerFlag.SCALES in peer.flags else None


def facing(record: Record, reverse: bool) -> Record:
    """The record with the sender of one direction as its initiator. Its ends stay as they are."""
    if not reverse:
        return record
    return record._replace(
        initiator_offset=record.responder_offset,
        responder_offset=record.initiator_offset,
        near=record.far and record.far ^ REVERSED,
        far=record.near and record.near ^ REVERSED,
        initiator=record.responder,
        responder=record.initiator,
        initiator_stamp_offset=record.responder_stamp_offset,
        responder_stamp_offset=record.initiator_stamp_offset,
    )
