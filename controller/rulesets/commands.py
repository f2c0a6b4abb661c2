"""One -T command, applied to what is live."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.evaluator import LiveTable
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.controller.errors import TableError
from p4pf.controller.rulesets import checks, tables
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.tables import Ages, Mark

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
    marks: list[Mark] = field(default_factory=list)

    def __call__(self, live: Live) -> Live:
        now = time.time()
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

    def _marks(self, table: LiveTable, ages: Ages, now: float) -> list[Mark]:
        entries = self.entries or ()
        if self.name == "flush":
            return [Mark("D", entry) for entry in table.addresses]
        if self.name == "expire":
            listed = tables.listing(table.addresses)
            return [Mark("D", entry) for entry in listed if now - ages.of(entry) > self.seconds]
        if self.name == "test" and any(each.negated or each.length != each.family.bits for each in entries):
            raise TableError("Invalid argument: -T test takes addresses, not networks")
        return tables.COMMANDS[self.name](table.addresses, entries)
