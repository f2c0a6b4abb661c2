"""A slot's record. Mirrors info_t, live_t and peer_t in p4src/cpu_headers.p4."""

from __future__ import annotations

import enum
import struct
from typing import NamedTuple

from p4pf.compiler.policy import Flag, Policy

CACHE_SLOTS = 262144
MANAGED_SLOTS = 524288
SLOTS = CACHE_SLOTS + MANAGED_SLOTS
NOTICES = 65536
NEW_NOTICES = 57344
NEVER_SEEN = 1 << 46  # the last-seen time of a copy from another firewall, until a packet comes


class Timeout(enum.IntEnum):
    TCP_FIRST = 0
    TCP_OPENING = 1
    TCP_ESTABLISHED = 2
    TCP_CLOSING = 3
    TCP_FINWAIT = 4
    TCP_CLOSED = 5
    UDP_FIRST = 6
    UDP_SINGLE = 7
    UDP_MULTIPLE = 8
    ICMP_FIRST = 9
    ICMP_ERROR = 10
    OTHER_FIRST = 11
    OTHER_SINGLE = 12
    OTHER_MULTIPLE = 13

    @property
    def label(self) -> str:
        """Its name in `set timeout`."""
        return self.name.lower().replace("_", ".")


class Phase(enum.IntEnum):
    CLOSED = 0
    SYN_SENT = 1
    ESTABLISHED = 2
    CLOSING = 3
    FIN_WAIT_2 = 4
    TIME_WAIT = 5


class PeerFlag(enum.IntEnum):
    SEEN = 0x80
    SCALES = 0x40
    STALE = 0x20
    COPIED = 0x10


class SessionFlag(enum.IntEnum):
    SWAPPED = 0x01
    PROXY = 0x02
    WATCH = 0x04
    MODULATE = 0x08
    STAMPS = 0x10


_PEER = struct.Struct("!6s6sIIHBB")
_RECORD = struct.Struct("!39sHBB6sII16s16s6sBB24s24sII")
_STATE = Policy(Flag.STATE).pack()
_URGENT = Policy(Flag.URGENT).pack()
_REVERSED = Policy(Flag.REVERSED).pack()


class Peer(NamedTuple):
    packets: int = 0
    octets: int = 0
    seqlo: int = 0
    seqhi: int = 0
    max_win: int = 0
    flags: int = 0
    phase: int = Phase.CLOSED

    @classmethod
    def parse(cls, data: bytes) -> Peer:
        packets, octets, *rest = _PEER.unpack(data)
        return cls(int.from_bytes(packets), int.from_bytes(octets), *rest)

    def pack(self) -> bytes:
        return _PEER.pack(self.packets.to_bytes(6), self.octets.to_bytes(6), *self[2:])

    @property
    def scale(self) -> int | None:
        return self.flags & 15 if self.flags & PeerFlag.SCALES else None


class Record(NamedTuple):
    """Policies and peers stay packed: most records are read only for their timeout."""

    key: int = 0
    generation: int = 0
    flags: int = 0
    profile: int = 0
    created: int = 0
    initiator_offset: int = 0
    responder_offset: int = 0
    near: int = 0  # the policy of the state on the initiator's side, or 0
    far: int = 0
    last_seen: int = 0
    timeout: int = Timeout.TCP_FIRST
    initiator: bytes = bytes(_PEER.size)
    responder: bytes = bytes(_PEER.size)
    initiator_stamp_offset: int = 0
    responder_stamp_offset: int = 0

    @classmethod
    def parse(cls, data: bytes) -> Record:
        key, generation, flags, profile, created, first, second, near, far, seen, timeout, _, *rest = (
            _RECORD.unpack_from(data)
        )
        number = int.from_bytes
        info = (generation, flags, profile, number(created), first, second, number(near), number(far))
        return cls(number(key), *info, number(seen), timeout, *rest)

    def pack(self) -> bytes:
        return _RECORD.pack(
            self.key.to_bytes(39),
            self.generation,
            self.flags,
            self.profile,
            self.created.to_bytes(6),
            self.initiator_offset,
            self.responder_offset,
            self.near.to_bytes(16),
            self.far.to_bytes(16),
            self.last_seen.to_bytes(6),
            self.timeout,
            0,
            *self[-4:],
        )

    @property
    def empty(self) -> bool:
        return not (self.near | self.far) & _STATE

    @property
    def urgent(self) -> bool:
        return bool((self.near | self.far) & _URGENT)

    def peers(self) -> tuple[Peer, Peer]:
        return Peer.parse(self.initiator), Peer.parse(self.responder)

    def facing(self, reverse: bool) -> Record:
        """The record with the sender of one direction as its initiator."""
        if not reverse:
            return self
        return self._replace(
            initiator_offset=self.responder_offset,
            responder_offset=self.initiator_offset,
            near=self.far and self.far ^ _REVERSED,
            far=self.near and self.near ^ _REVERSED,
            initiator=self.responder,
            responder=self.initiator,
            initiator_stamp_offset=self.responder_stamp_offset,
            responder_stamp_offset=self.initiator_stamp_offset,
        )
