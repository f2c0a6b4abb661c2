"""One loaded program: routes each update and each read to the object it names."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self, TypeVar

import grpc
from finsy.proto import p4i, p4r

from p4pf.engine import native
from p4pf.engine.errors import RequestError, WriteError, invalid, unsupported
from p4pf.engine.native import Outcome
from p4pf.engine.p4runtime.externs import CloneSessions, Counters, Meters
from p4pf.engine.p4runtime.tables import Entries, VisibleEntries
from p4pf.engine.planes import Memory, Plane
from p4pf.engine.translate.layout import Layout, allow_deep_expressions

T = TypeVar("T")
_FAILURES: dict[int, tuple[grpc.StatusCode, str]] = {
    Outcome.DUPLICATE: (grpc.StatusCode.ALREADY_EXISTS, "the entry already exists"),
    Outcome.MISSING: (grpc.StatusCode.NOT_FOUND, "the entry does not exist"),
    Outcome.FULL: (grpc.StatusCode.RESOURCE_EXHAUSTED, "the table is full"),
}


def _named(objects: Mapping[int, T], number: int, what: str) -> T:
    try:
        return objects[number]
    except KeyError:
        raise invalid(f"no {what} has id {number}") from None


def _selected(objects: Mapping[int, T], number: int, what: str) -> Iterable[tuple[int, T]]:
    """In a read, id 0 means all."""
    return [(number, _named(objects, number, what))] if number else objects.items()


def _error(code: grpc.StatusCode, message: str) -> p4r.Error:
    return p4r.Error(canonical_code=code.value[0], message=message)


class Pipeline:
    def __init__(self, config: p4r.ForwardingPipelineConfig, layout: Layout, memory: Memory) -> None:
        self.config = config
        self._memory = memory
        self._writing = threading.Lock()
        self._bind(layout, config.p4info)

    @classmethod
    def prepare(cls, dataplane: Plane, config: p4r.ForwardingPipelineConfig) -> Self:
        if any(header.metadata for header in config.p4info.controller_packet_metadata):
            raise unsupported("@controller_header metadata")
        allow_deep_expressions()
        try:
            layout = dataplane.lay_out(config.p4_device_config)
            pipeline = cls(config, layout, dataplane.prepare(config, layout))
            commands = (command for table in pipeline._all_tables for command in table.initial_commands())
            pipeline._memory.execute(b"".join(commands))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise invalid(f"the pipeline is not p4c's v1model JSON with its P4Info ({cause})") from error
        return pipeline

    @classmethod
    def inherit(cls, config: p4r.ForwardingPipelineConfig, layout: Layout, memory: Memory) -> Self:
        pipeline = cls(config, layout, memory)
        pipeline._sessions.inherit(memory)
        return pipeline

    def _bind(self, layout: Layout, p4info: p4i.P4Info) -> None:
        objects = self._memory.objects
        actions = {action.preamble.id: action for action in p4info.actions}
        hidden = dict(layout.tables)
        self._tables: dict[int, VisibleEntries] = {}
        for info in p4info.tables:
            table = hidden.pop(info.preamble.name)
            self._tables[info.preamble.id] = VisibleEntries(table, objects[table.slot], info, actions)
        counters = {info.preamble.id: layout.counters[info.preamble.name] for info in p4info.counters}
        self._counters = {number: Counters(array, objects[array.slot]) for number, array in counters.items()}
        self.counter_names = {array.slot: name for name, array in layout.counters.items()}
        meters = {info.preamble.id: layout.meters[info.preamble.name] for info in p4info.meters}
        self._meters = {number: Meters(array, objects[array.slot]) for number, array in meters.items()}
        self._sessions = CloneSessions(self._memory.sessions)
        unlisted = [Entries(table, objects[table.slot]) for table in hidden.values()]
        self._all_tables = [*self._tables.values(), *unlisted]

    def install(self) -> None:
        self._memory.install()

    def write(self, updates: Sequence[p4r.Update]) -> None:
        """Applies every update that can be applied, in order."""
        commands: list[bytes] = []
        errors: dict[int, p4r.Error] = {}
        with self._writing:
            for update in updates:
                try:
                    commands.append(self._command(update))
                except RequestError as error:
                    errors[len(commands)] = _error(error.code, str(error))
                    commands.append(b"")
            answers = self._memory.execute(b"".join(commands))
        offset = native.OUTCOME_OFFSET
        for index, command in enumerate(commands):
            if command and answers[offset]:
                errors[index] = _error(*_FAILURES[answers[offset]])
            offset += len(command)
        if errors:
            raise WriteError([errors.get(index, p4r.Error()) for index in range(len(commands))])

    def _command(self, update: p4r.Update) -> bytes:
        entity = update.entity
        kind = entity.WhichOneof("entity")
        if kind == "table_entry":
            entry = entity.table_entry
            return _named(self._tables, entry.table_id, "table").write(update.type, entry)
        if kind == "packet_replication_engine_entry":
            return self._sessions.write(update.type, _clone_session(entity))
        if kind not in ("counter_entry", "direct_counter_entry", "meter_entry"):
            raise unsupported(f"writing a {kind}") if kind else invalid("an update needs an entity")
        if update.type != p4r.Update.MODIFY:
            raise invalid("counters and meters can only be modified")
        entry = getattr(entity, kind)
        if kind == "counter_entry":
            return _named(self._counters, entry.counter_id, "counter").write(entry)
        if kind == "meter_entry":
            return _named(self._meters, entry.meter_id, "meter").write(entry)
        return _named(self._tables, entry.table_entry.table_id, "table").write_counter(entry)

    def read(self, entity: p4r.Entity) -> Iterator[p4r.Entity]:
        match entity.WhichOneof("entity"):
            case "table_entry":
                for _, table in _selected(self._tables, entity.table_entry.table_id, "table"):
                    yield from table.read(self._memory, entity.table_entry)
            case "direct_counter_entry":
                wanted = entity.direct_counter_entry.table_entry
                for _, table in _selected(self._tables, wanted.table_id, "table"):
                    if table.counted or wanted.table_id:
                        yield from table.read_counters(self._memory, wanted)
            case "counter_entry":
                for number, counters in _selected(self._counters, entity.counter_entry.counter_id, "counter"):
                    yield from counters.read(self._memory, number, entity.counter_entry)
            case "meter_entry":
                for number, meters in _selected(self._meters, entity.meter_entry.meter_id, "meter"):
                    yield from meters.read(self._memory, number, entity.meter_entry)
            case "packet_replication_engine_entry":
                yield from self._sessions.read(_clone_session(entity))
            case kind:
                raise unsupported(f"reading a {kind}") if kind else invalid("a read needs an entity")


def _clone_session(entity: p4r.Entity) -> p4r.CloneSessionEntry:
    if not entity.packet_replication_engine_entry.HasField("clone_session_entry"):
        raise unsupported("multicast groups")
    return entity.packet_replication_engine_entry.clone_session_entry
