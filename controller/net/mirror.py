"""Keeping some P4 tables equal to what the controller wants in them."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterable

from p4pf.compiler.entries import Change, Entry, Match, Update
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.link import Link

log = logging.getLogger(__name__)

Key = tuple[str, tuple[Match, ...] | None]


class Mirror:
    """Writes only differences, so an entry that stays is never missing."""

    def __init__(self, link: Link, *tables: str) -> None:
        self._link = link
        self._tables = tables
        self._wanted: dict[Key, Entry] = {}
        self._installed: dict[Key, Entry] = {}
        self._stale: set[Key] = set()
        self._changed = asyncio.Event()
        self._writing = asyncio.Lock()

    async def read(self) -> list[Entry]:
        """Find out what the switch holds. The next flush deletes whatever is not wanted by then."""
        entries = [entry for table in self._tables for entry in await self._link.read_entries(table)]
        self._installed = {(entry.table, entry.match): entry for entry in entries}
        self._stale.update(self._installed, self._wanted)
        return entries

    def put(self, entry: Entry) -> None:
        key = entry.table, entry.match
        self._wanted[key] = entry
        self._stale.add(key)
        self._changed.set()

    def remove(self, key: Key) -> None:
        self._wanted.pop(key, None)
        self._stale.add(key)
        self._changed.set()

    def replace(self, entries: Iterable[Entry]) -> None:
        self._wanted = {(entry.table, entry.match): entry for entry in entries}
        self._stale.update(self._installed, self._wanted)
        self._changed.set()

    async def flush(self) -> None:
        async with self._writing:
            updates = self._updates()
            try:
                await self._link.write(updates)
            except WriteError:
                await self.read()
                raise

    def _updates(self) -> list[Update]:
        """New entries go first, so that a route is replaced without a gap."""
        updates: list[Update] = []
        deletions: list[Update] = []
        for key in self._stale:
            old, new = self._installed.pop(key, None), self._wanted.get(key)
            if new is not None:
                self._installed[key] = new
                if new != old:
                    updates.append((Change.INSERT if old is None else Change.MODIFY, new))
            elif old is not None:
                deletions.append((Change.DELETE, old))
        self._stale.clear()
        return updates + deletions

    async def run(self) -> None:
        """Flush after each change. What the switch refuses is tried again with the next one."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                await self.flush()
            except WriteError as error:
                log.warning("%s", error)
