"""One -T command, applied to what is live."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.entry_lists import NEGATED, EntryList
from p4pf.compiler.evaluator import LiveTable
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.controller.errors import TableError
from p4pf.controller.rulesets import checks, tables, trial
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.tables import NO_MARKS, Ages, Marks

_WRITES = ("add", "delete", "replace", "flush", "expire")


def active_table(live: Live, key: TableKey) -> LiveTable:
    if key not in live.ages:
        raise TableError("Table does not exist")
    return live.config.tables[key]


@dataclass
class TableCommand:
    """Call it with what is live to get what should be. It then holds what it did."""

    name: str
    key: TableKey
    entries: Sequence[TableEntry] | None = None
    """None if the command names no addresses at all."""
    seconds: int = 0
    created: bool = False
    killed: bool = False
    marks: Marks = NO_MARKS

    def __call__(self, live: Live) -> Live:
        new = self._apply(live)
        return new if self.name == "test" else trial.also_earlier(new, self.key, replace(self)._apply)

    def _apply(self, live: Live) -> Live:
        now = time.time()
        self.created, self.marks = False, NO_MARKS
        if self.name == "kill":
            self.killed = self.key in live.ages
            return live.without_tables([self.key]) if self.killed else live
        if self.name in ("add", "replace") and self.key not in live.ages:
            live, self.created = live.with_table(self.key, LiveTable(persist=True), Ages(now, now)), True
        table = active_table(live, self.key)
        if table.const and self.name in _WRITES:
            raise TableError(f"Operation not permitted: <{self.key[1]}> is const")
        if self.name == "zero" and self.entries is None:
            return live.with_table(self.key, table, Ages(now, now))
        self.marks = self._marks(table, live.ages[self.key], now)
        live = live.with_marks(self.key, self.marks, now)
        if self.name in ("add", "replace"):
            checks.check_limits(live, f"<{self.key[1]}>")
        return live

    def _marks(self, table: LiveTable, ages: Ages, now: float) -> Marks:
        if self.name == "flush":
            return Marks.all("D", table.addresses.entries())
        if self.name == "expire":
            listed = tables.listing(table.addresses)
            return Marks.all("D", listed.take(np.flatnonzero(now - ages.at(listed.keys) > self.seconds)))
        entries = EntryList.of(self.entries or ())
        if self.name == "test" and (
            NEGATED in entries.standings or not prefix_keys.are_hosts(entries.keys).all()
        ):
            raise TableError("Invalid argument: -T test takes addresses, not networks")
        return tables.COMMANDS[self.name](table.addresses, entries)
