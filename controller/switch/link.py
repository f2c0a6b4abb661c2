"""Tables, counters and packets of a switch, in P4Runtime's terms, whatever carries the messages."""

import abc
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import NamedTuple

from finsy.proto import p4r

from p4pf.common.ports import PortStatus
from p4pf.compiler.entries import Change, Entry, Update
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.pipeline import Pipeline

# Larger batches lose their per-update error details.
BATCH = 500


class Count(NamedTuple):
    packets: int = 0
    bytes: int = 0


class Link(abc.ABC):
    def __init__(self, address: str, pipeline: Pipeline) -> None:
        self.address = address
        self.pipeline = pipeline
        # Names this installation of the pipeline. It changes whenever the switch has been wiped.
        self.instance = 0

    @abc.abstractmethod
    async def ports(self) -> dict[int, PortStatus] | None: ...

    @abc.abstractmethod
    async def find_pipeline(self) -> bool:
        """Whether the switch already runs our program. Setting it again would wipe every state."""

    @abc.abstractmethod
    async def set_pipeline(self) -> None: ...

    @abc.abstractmethod
    def send(self, payload: bytes) -> None:
        """Queue a packet-out. They reach the pipeline in order."""

    @abc.abstractmethod
    async def run(self, deliver: Callable[[bytes], None]) -> None:
        """Carry packet-outs, and hand each packet-in to `deliver`, until the link fails."""

    @abc.abstractmethod
    async def submit(self, request: p4r.WriteRequest) -> dict[int, p4r.Error]:
        """Returns the updates that were refused, by their place in the request."""

    @abc.abstractmethod
    def read(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[p4r.Entity]: ...

    async def write(self, updates: Sequence[Update], progress: Callable[[int], None] | None = None) -> None:
        """Apply the updates in order, but not atomically. Stops after the first batch with a failure."""
        for start in range(0, len(updates), BATCH):
            request = p4r.WriteRequest()
            for change, entry in updates[start : start + BATCH]:
                message = request.updates.add(type=change.value).entity.table_entry
                self.pipeline.encode(entry, message, key_only=change is Change.DELETE)
            await self._write(request, start, updates)
            if progress is not None:
                progress(start + len(request.updates))

    async def _write(self, request: p4r.WriteRequest, start: int, updates: Sequence[Update] = ()) -> None:
        if failures := await self.submit(request):
            place, first = next(iter(failures.items()))
            what = f"an entry of {updates[start + place][1].table}" if updates else "a write"
            raise WriteError(f"the switch refused {what}: {first.message or 'no cause given'}")

    async def write_entities(self, change: Change, entities: Sequence[p4r.Entity]) -> None:
        for start in range(0, len(entities), BATCH):
            request = p4r.WriteRequest()
            for entity in entities[start : start + BATCH]:
                request.updates.add(type=change.value, entity=entity)
            await self._write(request, start)

    async def zero_counters(self, name: str, indexes: Iterable[int] | None = None) -> None:
        entities = self._counter_entities(name, indexes)
        for entity in entities:
            entity.counter_entry.data.SetInParent()
        await self.write_entities(Change.MODIFY, entities)

    async def read_entries(self, table: str, default: bool = False) -> list[Entry]:
        """A table's entries, or its default action alone."""
        wanted = p4r.TableEntry(table_id=self.pipeline.table_id(table), is_default_action=default)
        entities = self.read([p4r.Entity(table_entry=wanted)])
        return [self.pipeline.decode(table, entity.table_entry) async for entity in entities]

    def _counter_entities(self, name: str, indexes: Iterable[int] | None) -> list[p4r.Entity]:
        counter = self.pipeline.counter_id(name)
        cells = [None] if indexes is None else [p4r.Index(index=index) for index in indexes]
        return [p4r.Entity(counter_entry=p4r.CounterEntry(counter_id=counter, index=cell)) for cell in cells]

    async def read_counters(self, name: str, indexes: Iterable[int] | None = None) -> dict[int, Count]:
        cells = [entity.counter_entry async for entity in self.read(self._counter_entities(name, indexes))]
        return {cell.index.index: Count(cell.data.packet_count, cell.data.byte_count) for cell in cells}
