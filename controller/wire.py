"""The headers on packet-ins and packet-outs. Mirrors p4src/cpu_headers.p4 and constants.p4."""

from __future__ import annotations

import enum
import struct
from collections.abc import Sequence
from typing import NamedTuple

from p4pf.compiler.policy import Policy

LOG_SESSION = 1
RESERVED_CREDIT = 96


class Reason(enum.IntEnum):
    """Why a packet was dropped. Up to NO_ROUTE these are pf's own, one higher than in pflog."""

    NONE = 0
    MATCH = 1
    BAD_OFFSET = 2
    FRAGMENT = 3
    SHORT = 4
    NORMALIZE = 5
    MEMORY = 6
    BAD_TIMESTAMP = 7
    CONGESTION = 8
    IP_OPTION = 9
    PROTO_CKSUM = 10
    STATE_MISMATCH = 11
    STATE_INSERT = 12
    STATE_LIMIT = 13
    SRC_LIMIT = 14
    SYNPROXY = 15
    TRANSLATE = 16
    NO_ROUTE = 17
    NO_RULES = 18
    NO_INTERFACE = 19
    NOT_FOR_US = 20
    NOT_IP = 21
    IP_CKSUM = 22
    BAD_ADDRESS = 23
    TTL = 24
    TOO_BIG = 25
    NO_NEIGHBOR = 26
    NO_HOST = 27

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Kind(enum.IntEnum):
    """Why a packet came to the controller."""

    URGENT = 1
    NEIGHBOR = 2
    HANDSHAKE = 3
    TRANSMIT = 4
    RELATED = 5
    EVALUATE = 6
    LOCAL = 7
    FRAGMENT = 8
    REPLY = 9
    COOKIE = 10
    LOG = 11


ANSWER = 15


class Op(enum.IntEnum):
    TRANSMIT = 1
    RECEIVE = 2
    POLL = 3
    READ = 4
    NOTICE = 5
    WRITE = 6
    UPDATE = 7
    EXPIRE = 8
    KILL = 9
    SCAN = 10
    FRAMING = 11


class Inject(enum.IntFlag):
    DECIDED = 0x01
    OVER_RATE = 0x02
    AS_IS = 0x04
    APPROVED = 0x08
    BANK = 0x40


class Lookup(enum.IntEnum):
    """What the pipeline found when it looked for a packet's session."""

    NONE = 0
    FREE = 1
    TAKEN = 2
    DEAD = 3
    ALIEN = 4
    FOUND = 5


class Status(enum.IntEnum):
    DONE = 0
    LIMIT = 1
    CONFLICT = 2
    GONE = 3
    ALIVE = 4


# Calling an enum costs as much as parsing the rest of a punt.
_STATUSES, _REASONS, _LOOKUPS = tuple(Status), tuple(Reason), tuple(Lookup)
_KINDS = {kind.value: kind for kind in Kind}
_INJECTS = tuple(map(Inject, range(256)))
_PUNT = struct.Struct("!BBBBBBHBIH6s16s16s16s")
_INJECT = struct.Struct("!BBBHB16s16s16s")
_TRANSMIT = struct.Struct("!BH")
_COMMAND = struct.Struct("!BBIIH6s")
_POLL = struct.Struct("!32s?III?IIIIQ")
PUNT_BYTES = _PUNT.size
RECORD_SIZE = 39 + 50 + 56 + 8
ORDER_SIZE = _COMMAND.size + RECORD_SIZE
BUNDLE = 8  # commands in one message
BUNDLE_BYTES = BUNDLE * ORDER_SIZE


class Punt(NamedTuple):
    """A packet from the switch. `frame` is as it arrived, except for TRANSMIT and LOCAL: those are rewritten.

    A policy is the default (all zero) for a pass that the packet did not reach.
    """

    kind: Kind
    reason: Reason
    in_iface: int
    out_iface: int
    inject_flags: Inject
    reverse: bool
    fragment_size: int
    lookup: Lookup
    slot: int
    generation: int
    now: int  # microseconds on the switch's clock
    next_hop: int  # aligned, as the pipeline holds addresses
    inbound: Policy
    outbound: Policy
    frame: bytes

    @property
    def bank(self) -> int:
        """Which network its interfaces belong to."""
        return self.inject_flags.value & Inject.BANK.value

    @classmethod
    def parse(cls, data: bytes) -> Punt:
        kind, reason, came, goes, flags, reverse, size, lookup, slot, generation, now, hop, first, second = (
            _PUNT.unpack_from(data)
        )
        number = int.from_bytes
        return cls(
            _KINDS[kind],
            _REASONS[reason],
            came,
            goes,
            _INJECTS[flags],
            bool(reverse),
            size,
            _LOOKUPS[lookup],
            slot,
            generation,
            number(now),
            number(hop),
            Policy.unpack(number(first)),
            Policy.unpack(number(second)),
            data[_PUNT.size :],
        )


class Decision(NamedTuple):
    """The evaluator's word on a packet, which the pipeline takes in place of its own rules."""

    inbound: Policy
    outbound: Policy
    via: int = 0
    gateway: int = 0  # aligned


def inject_header(iface: int, flags: int, fragment_size: int, decision: Decision | None) -> bytes:
    if decision is None:
        return _INJECT.pack(Op.RECEIVE, flags, iface, fragment_size, 0, b"", b"", b"")
    return _INJECT.pack(
        Op.RECEIVE,
        flags | Inject.DECIDED.value,
        iface,
        fragment_size,
        decision.via,
        decision.gateway.to_bytes(16),
        decision.inbound.pack().to_bytes(16),
        decision.outbound.pack().to_bytes(16),
    )


def transmit_header(port: int) -> bytes:
    return _TRANSMIT.pack(Op.TRANSMIT, port)


def command_header(op: Op, serial: int, slot: int, generation: int, overdue: int = 0) -> bytes:
    return _COMMAND.pack(op, 0, serial, slot, generation, overdue.to_bytes(6))


def bundle(orders: Sequence[bytes]) -> bytes:
    """One message for up to BUNDLE commands, none of them a poll."""
    return orders[0] if len(orders) == 1 else b"".join(orders).ljust(BUNDLE_BYTES, b"\0")


class Answer(NamedTuple):
    status: Status
    serial: int
    slot: int
    now: int
    body: bytes

    @classmethod
    def parse(cls, data: bytes, place: int = 0) -> Answer:
        """The answer at `place` in a bundle."""
        start = place * ORDER_SIZE
        _, status, serial, slot, _, now = _COMMAND.unpack_from(data, start)
        body = data[start + _COMMAND.size : start + ORDER_SIZE]
        return cls(_STATUSES[status], serial, slot, int.from_bytes(now), body)


class Poll(NamedTuple):
    """The body of a poll. The controller sets the first seven, and the switch the rest."""

    credit: int = 0
    settled: bool = False
    state_limit: int = 0
    ordinary_limit: int = 0
    early_accept: int = 0
    syncookies: bool = False
    notices_read: int = 0
    notices_written: int = 0
    notices_lost: int = 0
    states: int = 0
    inserts: int = 0

    def pack(self) -> bytes:
        return _POLL.pack(self.credit.to_bytes(32), *self[1:])

    @classmethod
    def parse(cls, data: bytes) -> Poll:
        credit, *rest = _POLL.unpack_from(data)
        return cls(int.from_bytes(credit), *rest)
