"""The switch's sessions in bulk. It is their only store, and gives them a page of slots at a time."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator

from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import CELLS_BYTES, ENDS_BYTES, INFO_BYTES, PAGE, RECORD_BYTES, Op, Record

WHOLE_PAGE = (1 << PAGE) - 1
_EMPTY = bytes(INFO_BYTES)
_PER_COMMAND = 8 * CELLS_BYTES


def in_use(switch: Datapath) -> range:
    """The pages that had sessions at the last poll, and those between."""
    status = switch.polls.status
    return range(status.last_slot // PAGE + 1 if status.states else 0)


def record_at(page: Answer, slot: int) -> Record:
    start = slot % PAGE * RECORD_BYTES
    return Record.unpack(int.from_bytes(page.data[start : start + RECORD_BYTES]))


def records(page: Answer, clues: Collection[bytes] = ()) -> Iterator[tuple[int, Record]]:
    """The sessions of a page, each with its slot. With `clues`, only those whose tuples have one of them."""
    data = page.data
    if clues and not any(clue in data for clue in clues):
        return
    for slot, start in enumerate(range(0, len(data), RECORD_BYTES), page.slot * PAGE):
        middle = start + ENDS_BYTES
        if data.startswith(_EMPTY, middle) or (
            clues and all(data.find(clue, start, middle) < 0 for clue in clues)
        ):
            continue
        yield slot, Record.unpack(int.from_bytes(data[start : start + RECORD_BYTES]))


async def read_all(switch: Datapath) -> AsyncIterator[Answer]:
    """Every session that lives from before the call until its page is read."""
    await switch.polls.fence()
    async for page in switch.commands.each(Op.PAGE, in_use(switch)):
        yield page
        await asyncio.sleep(0)  # punts come in between


class Changes:
    """Which pages have had a session start, change its states or timeout class, or end."""

    def __init__(self, switch: Datapath) -> None:
        self._switch = switch
        self._end = 0  # of the pages that have ever been in use
        self.watchers: list[Callable[[Iterable[int]], None]] = []

    def cover(self, page: int) -> None:
        self._end = max(self._end, page + 1)

    async def collect(self) -> list[int]:
        """Those since the last call. The watchers are told too."""
        self._end = max(self._end, len(in_use(self._switch)))
        changed: list[int] = []
        for first in range(0, self._end, _PER_COMMAND):
            every = (1 << min(self._end - first, _PER_COMMAND)) - 1
            answer = await self._switch.commands.send(Op.CHANGES, first // _PER_COMMAND, body=every)
            # The answer that was lost took the bits with it.
            bits = every if answer.repeated else answer.body & every
            changed += (first + bit for bit in range(bits.bit_length()) if bits >> bit & 1)
        for watcher in self.watchers:
            watcher(changed)
        return changed
