"""One loaded program: routes each update and each read to the object it names."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Self, TypeVar

import grpc
import numpy as np
from finsy.proto import p4i, p4r

from p4pf.common.protobuf import Numbers, Split
from p4pf.common.table_entries import updates_in
from p4pf.engine import native
from p4pf.engine.errors import RequestError, WriteError, invalid, unsupported
from p4pf.engine.native import Outcome
from p4pf.engine.p4runtime.batches import FEWEST, Batch, Updates
from p4pf.engine.p4runtime.columns import Limbs
from p4pf.engine.p4runtime.externs import CloneSessions, Counters, Meters
from p4pf.engine.p4runtime.labels import Labels
from p4pf.engine.p4runtime.tables import Entries, VisibleEntries
from p4pf.engine.planes import Memory, Plane
from p4pf.engine.translate.layout import Layout, allow_deep_expressions

T = TypeVar("T")
_ENTITIES_PER_RESPONSE = 500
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


def _cell_kind(entity: p4r.Entity) -> tuple[int, bool]:
    entry = entity.counter_entry
    return entry.counter_id, entry.HasField("index")


def _error(code: grpc.StatusCode, message: str) -> p4r.Error:
    return p4r.Error(canonical_code=code.value[0], message=message)


class Pipeline:
    def __init__(self, config: p4r.ForwardingPipelineConfig, layout: Layout, memory: Memory) -> None:
        self.config = config
        self._memory = memory
        self.labels = Labels()
        self._bind(layout, config.p4info)

    @classmethod
    def prepare(cls, dataplane: Plane, config: p4r.ForwardingPipelineConfig) -> Self:
        for header in config.p4info.controller_packet_metadata:
            if header.metadata:
                raise unsupported(f'@controller_header("{header.preamble.name}")')
        allow_deep_expressions()
        try:
            layout = dataplane.lay_out(config)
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
            if info.preamble.name not in hidden and not info.match_fields:
                continue  # it is never applied, so p4c has left it out, and it could hold no entry
            if (table := hidden.pop(info.preamble.name, None)) is None:
                cause = "the two are of different programs, or this one never applies it"
                raise invalid(f"P4Info has the table {info.preamble.name}, and the JSON does not: {cause}")
            self._tables[info.preamble.id] = VisibleEntries(
                table, objects[table.slot], info, actions, self.labels
            )
        counters = {info.preamble.id: layout.counters[info.preamble.name] for info in p4info.counters}
        self._counters = {number: Counters(array, objects[array.slot]) for number, array in counters.items()}
        self.counter_names = {array.slot: name for name, array in layout.counters.items()}
        meters = {info.preamble.id: layout.meters[info.preamble.name] for info in p4info.meters}
        self._meters = {number: Meters(array, objects[array.slot]) for number, array in meters.items()}
        self._sessions = CloneSessions(self._memory.sessions)
        unlisted = [Entries(table, objects[table.slot]) for table in hidden.values()]
        self._shapes = {number: each.columns.shape for number, each in self._tables.items() if each.columns}
        self._all_tables = [*self._tables.values(), *unlisted]

    def install(self) -> None:
        self._memory.install()

    def write(self, updates: Updates) -> None:
        """Applies every update that can be applied, in order."""
        batch = Batch(updates)
        errors: dict[int, p4r.Error] = {}
        runs = list(self._runs(updates)) if isinstance(updates, Split) else []
        for places, commands, _ in runs:
            batch.add_rows(places, commands)
        remaining = batch.remaining()
        with self.labels.lock:
            for _, commands, texts in runs:
                marks = self.labels.hold_texts(texts, len(commands))
                commands.view(np.uint32)[:, native.MARK_OFFSET // 4] = marks
            for place, update in remaining:
                try:
                    batch.add(place, self._command(update))
                except RequestError as error:
                    errors[place] = _error(error.code, str(error))
            failures = batch.run(self._memory, self.labels)
        errors |= {place: _error(*_FAILURES[outcome]) for place, outcome in failures}
        if errors:
            raise WriteError([errors.get(place, p4r.Error()) for place in range(batch.size)])

    def _runs(self, updates: Split) -> Iterator[tuple[Numbers, Limbs, list[bytes]]]:
        for kind, number, run in updates_in(updates, self._shapes, FEWEST):
            yield from self._tables[number].write_run(kind, run, updates.data)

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

    def responses(self, wanted: Iterable[p4r.Entity]) -> Iterator[bytes]:
        """What `read` gives for each, as serialized ReadResponses."""
        for (counter, has_index), group in itertools.groupby(wanted, _cell_kind):
            alike = list(group)
            if dump := self._dump(alike, counter, has_index):
                yield from dump
                continue
            entities = itertools.chain.from_iterable(map(self.read, alike))
            while some := list(itertools.islice(entities, _ENTITIES_PER_RESPONSE)):
                yield p4r.ReadResponse(entities=some).SerializeToString()

    def _dump(self, wanted: list[p4r.Entity], counter: int, has_index: bool) -> Iterator[bytes] | None:
        """By columns: a whole exact or prefix table, a whole counter, or many of its cells."""
        if counter in self._counters and (len(wanted) >= FEWEST if has_index else len(wanted) == 1):
            indexes = [each.counter_entry.index.index for each in wanted] if has_index else None
            return self._counters[counter].dump(self._memory, counter, indexes)
        table = wanted[0].table_entry.table_id
        if table in self._shapes and wanted == [p4r.Entity(table_entry=p4r.TableEntry(table_id=table))]:
            return self._tables[table].dump(self._memory)
        return None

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
