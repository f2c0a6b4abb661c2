"""Requests that change and list tables."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from p4pf.compiler.addresses import Prefix, TableEntry
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.evaluator.anchors import tables_of
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.tables.plans import SMALL_PREFIXES
from p4pf.controller.control.arguments import anchor_path, table_key
from p4pf.controller.control.context import Call, Context, inputs_of
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError
from p4pf.controller.rulesets import tables
from p4pf.controller.rulesets.changes import SMALL_TEXT, Change, in_thread
from p4pf.controller.rulesets.commands import TableCommand, active_table
from p4pf.controller.rulesets.counters import ADDRESSES
from p4pf.controller.rulesets.live import Live, within
from p4pf.controller.rulesets.sources import parse_entries

_COMMANDS = (*tables.COMMANDS, "flush", "expire", "kill", "reset")


class TableOps:
    def __init__(self, firewall: Context) -> None:
        self._manager = firewall.manager
        self._switch = firewall.switch

    async def table(
        self,
        call: Call,
        *,
        command: str,
        name: str,
        anchor: str = "",
        words: Sequence[str] = (),
        text: str | None = None,
        file: str | None = None,
        files: dict[str, str] | None = None,
        hosts: dict[str, list[str]] | None = None,
        seconds: int = 0,
        dry: bool = False,
        feedback: bool = False,
    ) -> Json:
        if command not in _COMMANDS:
            raise ControlError(f"unknown table command {command}")
        work = TableCommand(command, table_key(anchor, name), seconds=seconds)
        if command == "reset":
            work.name, work.entries = "zero", await self._counted(work.key)
        inputs = inputs_of(files, hosts)

        def make(live: Live) -> Live:
            if work.entries is None and (words or text is not None):
                work.entries = parse_entries(words, text, file, live.net.network, inputs)
            return work(live)

        table = self._manager.live.config.tables.get(work.key)
        whole = command not in ("add", "delete", "test") and not (command == "zero" and words)
        large = whole and table is not None and len(table.addresses) > SMALL_PREFIXES
        large |= len(text or "") > SMALL_TEXT or len(words) > SMALL_PREFIXES
        again = None if large else lambda live: replace(work)(live)
        await self._manager.make(Change(in_thread(make), again), call.progress, dry)
        if work.name == "zero" and not dry:
            keys = None if work.entries is None else EntryList.of(work.entries).keys
            slots = await asyncio.to_thread(self._manager.writer.tallies.slots_of, *work.key, keys)
            await ADDRESSES.zero(self._switch, slots.values())
        return await asyncio.to_thread(_outcome, work, feedback)

    async def addresses(
        self, call: Call, *, name: str, anchor: str = "", counters: bool = False
    ) -> Iterator[Json]:
        live, key = self._manager.live, table_key(anchor, name)
        addresses, ages = active_table(live, key).addresses, live.ages[key]
        traffic = await self._traffic(key) if counters else {}

        def row(entry: TableEntry, cleared: float) -> Json:
            counts = traffic.get(entry.prefix) if traffic else None
            return _entry(entry) | {"cleared": float(cleared)} | ({"traffic": counts} if counts else {})

        listed = await asyncio.to_thread(tables.listing, addresses)
        return map(row, listed, await asyncio.to_thread(ages.at, listed.keys))

    async def tables(
        self, call: Call, *, anchor: str = "", recursive: bool = False, counters: bool = False
    ) -> list[Json]:
        live, top = self._manager.live, anchor_path(anchor)
        named = {(path, name) for path, each in live.config.anchors.items() for name in each.named_tables}
        keys = sorted({*live.ages, *named, *(("", name) for _, name in named)})
        rows = await asyncio.to_thread(
            lambda: [_describe(live, key) for key in keys if within(key[0], top, recursive)]
        )
        for row in rows:
            if counters and row["counters"]:
                row["traffic"] = ADDRESSES.total((await self._traffic((row["anchor"], row["name"]))).values())
        return rows

    async def _counted(self, key: TableKey) -> list[TableEntry]:
        """The entries whose counters are not zero."""
        addresses, traffic = active_table(self._manager.live, key).addresses, await self._traffic(key)
        busy = (
            prefix for prefix, cells in traffic.items() if any(each["packets"] for each in cells.values())
        )
        return [entry for prefix in busy if (entry := addresses.get(prefix))]

    async def _traffic(self, key: TableKey) -> dict[Prefix, Json]:
        slots = await asyncio.to_thread(self._manager.writer.tallies.slots_of, *key)
        counts = await ADDRESSES.read(self._switch, slots.values())
        return {prefix: counts[slot] for prefix, slot in slots.items()}


def _entry(entry: TableEntry) -> Json:
    return {
        "address": str(entry.prefix),
        "negated": entry.negated,
        "weight": entry.weight,
        "interface": entry.interface,
    }


def _outcome(work: TableCommand, feedback: bool) -> Json:
    rows = []
    for letter, entry, match in work.marks if feedback else ():
        tested = {"match": match and _entry(match)} if work.name == "test" else {}
        rows.append({"mark": letter, **_entry(entry), **tested})
    given = len(work.marks if work.entries is None else work.entries)
    return {
        "created": work.created,
        "killed": int(work.killed),
        "given": given,
        "feedback": rows,
    } | work.marks.tally()


def _describe(live: Live, key: TableKey) -> Json:
    path, name = key
    anchors = live.config.anchors
    table = live.config.tables[key] if key in live.ages else None
    named = path in anchors and name in anchors[path].named_tables
    rules = sum(name in tables_of(ref.rule) for ref in anchors[path].refs()) if named else 0
    below = 0 if path else sum(name in each.named_tables for each in anchors.values() if each.path)
    return {
        "name": name,
        "anchor": path,
        "active": table is not None,
        **{flag: table is not None and getattr(table, flag) for flag in ("const", "persist", "counters")},
        "referenced": rules > 0,
        "anchor_referenced": below > 0,
        "rules": rules,
        "anchors": below,
        "addresses": 0 if table is None else len(table.addresses),
        "cleared": live.ages[key].cleared if key in live.ages else live.since,
    }
