"""Tables, counters and packets of a switch, in P4Runtime's terms, whatever carries the messages."""

import abc
import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from finsy.proto import p4r

from p4pf.common.ports import PortStatus
from p4pf.common.shaping import Class, Counts, Outcome
from p4pf.compiler.entries import Change, Entry, Update
from p4pf.compiler.tables.layout import TABLES
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.encoding import PIECE_BYTES, Piece, encode
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import COUNTER_CELLS

BATCH = 500
"""Entities in one request. Table updates start from this, and follow the switch's speed."""
_LARGEST_BATCH = 16_000  # the errors of so many updates still fit in gRPC's trailers
_BATCH_SECONDS = 0.03  # another write waits for so long
_TURN = 100  # pieces that are encoded before other tasks get their turn


class Count(NamedTuple):
    packets: int = 0
    bytes: int = 0


def _refusal(what: str, failures: dict[int, p4r.Error]) -> WriteError:
    return WriteError(f"the switch refused {what}: {failures[min(failures)].message or 'no cause given'}")


def _batches(indexes: list[int]) -> list[list[int] | None]:
    return [indexes[start : start + BATCH] for start in range(0, len(indexes), BATCH)]


class Link(abc.ABC):
    def __init__(self, address: str, pipeline: Pipeline) -> None:
        self.address = address
        self.pipeline = pipeline
        # Names this installation of the pipeline. It changes whenever the switch has been wiped.
        self.instance = 0
        self._batch = BATCH

    @abc.abstractmethod
    async def ports(self) -> dict[int, PortStatus] | None: ...

    async def shape(self, wanted: Mapping[int, Sequence[Class]]) -> dict[int, Outcome]:
        """Gives these ports their queues, and takes away those of the others."""
        return dict.fromkeys(wanted, Outcome(None, ("the switch has no devices",)))

    async def queue_counts(self) -> dict[int, tuple[Outcome, dict[int, Counts]]]:
        return {}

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
    async def is_elastic(self) -> bool:
        """Whether the switch honors `@elastic`."""

    @abc.abstractmethod
    async def submit(self, updates: bytes) -> dict[int, p4r.Error]:
        """Takes a serialized WriteRequest that has only updates. Returns the refused ones, by their place."""

    @abc.abstractmethod
    def read(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[p4r.Entity]: ...

    async def room(self) -> Mapping[str, int]:
        """How many entries each of the rule compiler's tables holds on this switch."""
        elastic, tables = await self.is_elastic(), map(self.pipeline.table, TABLES)
        return {table.name: table.elastic_size if elastic else table.size for table in tables}

    async def write(self, updates: Iterable[Update], progress: Callable[[int], None] | None = None) -> None:
        """Apply the updates in order, but not atomically. Stops after the first batch with a failure."""
        pieces, done = encode(self.pipeline, updates, lambda: self._batch), 0
        batch, following = await self._gather(next(pieces, None), pieces)
        while batch:
            size = sum(piece.size for piece in batch)
            if following is None:
                await self._write(batch, size)
                batch = []
            else:
                # The next batch is encoded while the switch works on this one.
                writing = asyncio.create_task(self._write(batch, size))
                try:
                    batch, following = await self._gather(following, pieces)
                except asyncio.CancelledError:
                    writing.cancel()
                    raise
                finally:
                    await writing
            done += size
            if progress is not None:
                progress(done)

    async def _gather(self, piece: Piece | None, pieces: Iterator[Piece]) -> tuple[list[Piece], Piece | None]:
        """A batch, and the piece that follows it."""
        batch: list[Piece] = []
        size = length = 0
        while piece and (not batch or (size + piece.size <= self._batch and length < PIECE_BYTES)):
            batch.append(piece)
            size, length = size + piece.size, length + len(piece.data)
            if piece.size > 1 or len(batch) % _TURN == 0:
                await asyncio.sleep(0)
            piece = next(pieces, None)
        return batch, piece

    async def _write(self, batch: list[Piece], size: int) -> None:
        clock = asyncio.get_running_loop().time
        began = clock()
        failures = await self.submit(b"".join(piece.data for piece in batch))
        if size >= BATCH:
            fitting = int(size * _BATCH_SECONDS / max(clock() - began, 1e-6))
            self._batch = max(BATCH, self._batch // 2, min(fitting, _LARGEST_BATCH))
        if failures:
            place = min(failures)
            ends = itertools.accumulate(piece.size for piece in batch)
            table = next(piece.table for piece, end in zip(batch, ends, strict=True) if place < end)
            raise _refusal(f"an entry of {table}", failures)

    async def write_entities(self, change: Change, entities: Sequence[p4r.Entity]) -> None:
        for start in range(0, len(entities), BATCH):
            request = p4r.WriteRequest()
            for entity in entities[start : start + BATCH]:
                request.updates.add(type=change.value, entity=entity)
            if failures := await self.submit(request.SerializeToString()):
                raise _refusal("a write", failures)

    async def zero_counters(self, name: str, indexes: Iterable[int] | None = None) -> None:
        entities = self._counter_entities(name, indexes)
        for entity in entities:
            entity.counter_entry.data.SetInParent()
        await self.write_entities(Change.MODIFY, entities)

    async def read_entries(self, table: str, default: bool = False) -> list[Entry]:
        """A table's entries, or its default action alone."""
        entities = self.read([self._all_of(table, default)])
        return [self.pipeline.decode(table, entity.table_entry) async for entity in entities]

    def _all_of(self, table: str, default: bool) -> p4r.Entity:
        wanted = p4r.TableEntry(table_id=self.pipeline.table_id(table), is_default_action=default)
        return p4r.Entity(table_entry=wanted)

    def _counter_entities(self, name: str, indexes: Iterable[int] | None) -> list[p4r.Entity]:
        parts = self.pipeline.counter_parts(name)
        if indexes is None:
            return [p4r.Entity(counter_entry=p4r.CounterEntry(counter_id=each)) for each in parts]
        entities = []
        for index in indexes:
            entities.append(entity := p4r.Entity())
            entry = entity.counter_entry
            entry.counter_id, entry.index.index = parts[index // COUNTER_CELLS], index % COUNTER_CELLS
        return entities

    async def _cells(self, name: str, indexes: Iterable[int] | None) -> AsyncIterator[tuple[int, Count]]:
        """Those that have counted."""
        firsts = {each: place * COUNTER_CELLS for place, each in enumerate(self.pipeline.counter_parts(name))}
        wanted = [None] if indexes is None else _batches(list(indexes))
        for some in wanted:
            async for entity in self.read(self._counter_entities(name, some)):
                if (data := (cell := entity.counter_entry).data).packet_count:
                    yield (
                        firsts[cell.counter_id] + cell.index.index,
                        Count(data.packet_count, data.byte_count),
                    )

    async def used_cells(self, name: str, indexes: Iterable[int] | None = None) -> list[int]:
        return [index async for index, _ in self._cells(name, indexes)]

    async def read_counters(self, name: str, indexes: Iterable[int] | None = None) -> dict[int, Count]:
        wanted = None if indexes is None else list(indexes)
        cells = dict.fromkeys(range(self.pipeline.counter_size(name)) if wanted is None else wanted, Count())
        return cells | {index: count async for index, count in self._cells(name, wanted)}
