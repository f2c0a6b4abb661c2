"""Counters, meters and clone sessions, which are plain arrays in C (see externs.h and context.h)."""

import struct
from collections.abc import Iterator, Sequence

import grpc
import numpy as np
from finsy.proto import p4r

from p4pf.common import protobuf
from p4pf.common.protobuf import Numbers
from p4pf.common.table_entries import ENTITIES
from p4pf.engine import native
from p4pf.engine.errors import RequestError, invalid, unsupported
from p4pf.engine.native import Op
from p4pf.engine.p4runtime.columns import Limbs
from p4pf.engine.planes import CLONE_SESSION_SIZE, CLONE_SESSIONS, Memory
from p4pf.engine.translate.layout import Array

_CELLS_AT_ONCE = 1024
_CELLS_PER_RESPONSE = 4096
_MAX_BURST = (1 << 32) - 1
_MAX_REPLICAS = 255
_MILLION = 1_000_000


class _Cells:
    """An entry without an index stands for the whole array."""

    def __init__(self, array: Array, address: int) -> None:
        self._size = array.size
        self._address = address
        self._format = struct.Struct(f"<{array.cell_limbs}q")

    def _spans(self, entry: p4r.CounterEntry | p4r.MeterEntry) -> list[tuple[int, int]]:
        if not entry.HasField("index"):
            starts = range(0, self._size, _CELLS_AT_ONCE)
            return [(start, min(_CELLS_AT_ONCE, self._size - start)) for start in starts]
        if not 0 <= entry.index.index < self._size:
            code = grpc.StatusCode.INVALID_ARGUMENT if entry.index.index < 0 else grpc.StatusCode.OUT_OF_RANGE
            raise RequestError(code, f"index {entry.index.index} is outside an array of {self._size}")
        return [(entry.index.index, 1)]

    def _store(self, entry: p4r.CounterEntry | p4r.MeterEntry, *words: int) -> bytes:
        cell = self._format.pack(*words)
        return b"".join(
            native.command(Op.STORE, self._address + start * len(cell), cell * count)
            for start, count in self._spans(entry)
        )

    def _load(
        self, memory: Memory, entry: p4r.CounterEntry | p4r.MeterEntry
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        size = self._format.size
        for start, count in self._spans(entry):
            cells = memory.query(Op.LOAD, self._address + start * size, bytes(count * size))
            yield from enumerate(self._format.iter_unpack(cells or b""), start)


def _counter_entity(counter_id: int, indexes: Numbers, cells: Limbs) -> protobuf.Part:
    """As a field of a ReadResponse, with the field numbers of p4runtime.proto."""
    nested, number = protobuf.nested, protobuf.number
    data = nested(3, number(1, cells[:, 1]), number(2, cells[:, 0]))  # bytes, then packets
    return nested(ENTITIES, nested(7, number(1, counter_id), nested(2, number(1, indexes)), data))


class Counters(_Cells):
    def write(self, entry: p4r.CounterEntry) -> bytes:
        commands = self._store(entry, entry.data.packet_count, entry.data.byte_count)
        return commands if entry.HasField("data") else b""

    def read(self, memory: Memory, number: int, wanted: p4r.CounterEntry) -> Iterator[p4r.Entity]:
        for index, (packets, size) in self._load(memory, wanted):
            entity = p4r.Entity()
            entry = entity.counter_entry
            entry.counter_id, entry.index.index = number, index
            entry.data.packet_count, entry.data.byte_count = packets, size
            yield entity

    def dump(self, memory: Memory, counter_id: int, indexes: Sequence[int] | None) -> Iterator[bytes] | None:
        """As `read` for each index, or for all, in serialized ReadResponses. None if one is out of range."""
        if indexes is not None and not 0 <= min(indexes) <= max(indexes) < self._size:
            return None
        wanted = np.arange(self._size) if indexes is None else np.array(indexes)
        starts = range(0, len(wanted), _CELLS_PER_RESPONSE)
        return (self._response(memory, counter_id, wanted[at : at + _CELLS_PER_RESPONSE]) for at in starts)

    def _response(self, memory: Memory, counter_id: int, indexes: Numbers) -> bytes:
        cells, blocks = np.empty((len(indexes), 2), np.uint64), indexes // _CELLS_AT_ONCE
        for _, rows in protobuf.groups(blocks, np.ones(len(blocks), np.bool_)):
            first, last, size = int(indexes[rows].min()), int(indexes[rows].max()), self._format.size
            found = memory.query(Op.LOAD, self._address + first * size, bytes((last + 1 - first) * size))
            cells[rows] = np.frombuffer(found or b"", np.uint64).reshape(-1, 2)[indexes[rows] - first]
        return protobuf.packed(_counter_entity(counter_id, indexes, cells), len(indexes))


class Meters(_Cells):
    def write(self, entry: p4r.MeterEntry) -> bytes:
        config = entry.config
        if config.eburst or entry.HasField("counter_data"):
            raise unsupported("an excess burst or counters on a meter")
        numbers = (config.cir, config.cburst, config.pir, config.pburst)
        if not entry.HasField("config") or set(numbers) == {-1}:
            return self._store(entry, *[0] * 8)
        if min(numbers) < 0 or config.cir > config.pir:
            raise invalid(
                "a meter's numbers must not be negative, nor its committed rate above its peak rate"
            )
        if max(config.cburst, config.pburst) > _MAX_BURST:
            raise unsupported(f"bursts above {_MAX_BURST}")
        committed = (config.cir, config.cburst, config.cburst * _MILLION)
        peak = (config.pir, config.pburst, config.pburst * _MILLION)
        return self._store(entry, 1, 0, *committed, *peak)

    def read(self, memory: Memory, number: int, wanted: p4r.MeterEntry) -> Iterator[p4r.Entity]:
        for index, (configured, _, cir, cburst, _, pir, pburst, _) in self._load(memory, wanted):
            config = p4r.MeterConfig(cir=cir, cburst=cburst, pir=pir, pburst=pburst) if configured else None
            entry = p4r.MeterEntry(meter_id=number, index=p4r.Index(index=index), config=config)
            yield p4r.Entity(meter_entry=entry)


class CloneSessions:
    def __init__(self, address: int) -> None:
        self._address = address
        self._sessions: dict[int, p4r.CloneSessionEntry] = {}

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.CloneSessionEntry) -> bytes:
        number = entry.session_id
        if not 0 < number < CLONE_SESSIONS:
            raise invalid(f"a clone session's id must be between 1 and {CLONE_SESSIONS - 1}")
        if kind not in (p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE):
            raise invalid("an update needs a type")
        if kind == p4r.Update.INSERT and number in self._sessions:
            raise RequestError(grpc.StatusCode.ALREADY_EXISTS, f"clone session {number} already exists")
        if kind != p4r.Update.INSERT and number not in self._sessions:
            raise RequestError(grpc.StatusCode.NOT_FOUND, f"clone session {number} does not exist")
        if kind == p4r.Update.DELETE:
            replicas = []
            del self._sessions[number]
        else:
            replicas = _replicas(entry)
            self._sessions[number] = p4r.CloneSessionEntry.FromString(entry.SerializeToString())
        pairs = [(len(replicas), number in self._sessions), *replicas]
        body = b"".join(struct.pack("<HH", *pair) for pair in pairs).ljust(CLONE_SESSION_SIZE, b"\0")
        return native.command(Op.STORE, self._address + number * CLONE_SESSION_SIZE, body)

    def inherit(self, memory: Memory) -> None:
        """Learns those that an earlier process has written."""
        cells = memory.query(Op.LOAD, self._address, bytes(CLONE_SESSIONS * CLONE_SESSION_SIZE)) or b""
        for number, (count, defined, rest) in enumerate(
            struct.iter_unpack(f"<HH{4 * _MAX_REPLICAS}s", cells)
        ):
            if defined:
                entry = self._sessions[number] = p4r.CloneSessionEntry(session_id=number)
                for port, instance in struct.iter_unpack("<HH", rest[: 4 * count]):
                    entry.replicas.add(egress_port=port, instance=instance)

    def read(self, wanted: p4r.CloneSessionEntry) -> Iterator[p4r.Entity]:
        found = [entry for number, entry in self._sessions.copy().items() if wanted.session_id in (0, number)]
        if wanted.session_id and not found:
            raise RequestError(grpc.StatusCode.NOT_FOUND, f"clone session {wanted.session_id} does not exist")
        for entry in found:
            wrapped = p4r.PacketReplicationEngineEntry(clone_session_entry=entry)
            yield p4r.Entity(packet_replication_engine_entry=wrapped)


def _replicas(entry: p4r.CloneSessionEntry) -> list[tuple[int, int]]:
    if entry.class_of_service or entry.packet_length_bytes:
        raise unsupported("a class of service or a length on a clone session")
    if len(entry.replicas) > _MAX_REPLICAS:
        raise unsupported(f"more than {_MAX_REPLICAS} replicas in a clone session")
    replicas = [
        (replica.egress_port or int.from_bytes(replica.port), replica.instance) for replica in entry.replicas
    ]
    if len(set(replicas)) < len(replicas) or any(
        port > native.DROP_PORT or rid >> 16 for port, rid in replicas
    ):
        raise invalid("a replica is repeated, or its port or instance is out of range")
    return replicas
