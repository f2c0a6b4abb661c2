"""Packets and entries for tests/engine/sampler/sampler.p4."""

import enum
import functools
import struct
from typing import NamedTuple

from engine_support import CPU, octets, sampler
from finsy.proto import p4r

Op = enum.IntEnum(
    "Op",
    "ECHO WALK STACK VARBIT HASH REGISTER COUNT METER CLONE TABLE CONSTANT CLOCK RANDOM FORWARD HEADERS EXIT "
    "BRANCH",
    start=0,
)
_HEADER = struct.Struct(">BBII16sH")


class Ask(NamedTuple):
    op: int
    a: int = 0
    b: int = 0
    answer: int = 0
    failure: int = 0
    length: int = 0
    rest: bytes = b""

    def pack(self):
        return (
            _HEADER.pack(self.op, self.failure, self.a, self.b, self.answer.to_bytes(16), self.length)
            + self.rest
        )

    @classmethod
    def unpack(cls, frame):
        op, failure, a, b, answer, length = _HEADER.unpack_from(frame)
        return cls(op, a, b, int.from_bytes(answer), failure, length, frame[_HEADER.size :])


@functools.cache
def ident(name):
    _, p4info = sampler()
    objects = [*p4info.tables, *p4info.actions, *p4info.counters, *p4info.meters, *p4info.registers]
    return next(item.preamble.id for item in objects if item.preamble.name == name)


def answer_entry(key, value=None, table="answers"):
    """Without a key, the default entry."""
    entry = p4r.TableEntry(table_id=ident(table), is_default_action=key is None)
    if key is not None:
        entry.match.add(field_id=1).exact.value = octets(key)
    if value is not None:
        entry.action.action.action_id = ident("answer")
        entry.action.action.params.add(param_id=1, value=octets(value))
    return entry


def meter_entry(index, **config):
    return p4r.MeterEntry(meter_id=ident("pace"), index={"index": index}, config=config or None)


def clone_session(number, instance=0):
    session = p4r.CloneSessionEntry(session_id=number, replicas=[{"egress_port": CPU, "instance": instance}])
    return p4r.PacketReplicationEngineEntry(clone_session_entry=session)
