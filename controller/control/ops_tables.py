"""Requests that change and list tables."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from p4pf.compiler.evaluator import anchors as _anchors
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.rules import TableEntry
from p4pf.controller.control.context import Call, Firewall, anchor_path, inputs_of
from p4pf.controller.control.protocol import ControlError, Json, TableError
from p4pf.controller.rulesets import tables
from p4pf.controller.rulesets.commands import TableCommand, active_table
from p4pf.controller.rulesets.live import Live, within
from p4pf.controller.rulesets.sources import parse_entries

_NAME_BYTES = 31
_COMMANDS = (*tables.COMMANDS, "flush", "expire", "kill")


class TableOps:
    def __init__(self, firewall: Firewall) -> None:
        self._rules = firewall.rules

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
        work = TableCommand(command, _key(anchor, name), seconds=seconds)
        if words or text is not None:
            network, inputs = self._rules.network, inputs_of(files, hosts)
            work.entries = await asyncio.to_thread(parse_entries, words, text, file, network, inputs)
        await self._rules.change(work, call.progress, dry)
        return await asyncio.to_thread(_outcome, work, feedback)

    async def addresses(
        self, call: Call, *, name: str, anchor: str = "", counters: bool = False
    ) -> list[Json]:
        live, key = self._rules.live, _key(anchor, name)
        addresses, ages = active_table(live, key).addresses, live.ages[key]
        return await asyncio.to_thread(
            lambda: [_entry(entry) | {"cleared": ages.of(entry)} for entry in tables.listing(addresses)]
        )

    async def tables(self, call: Call, *, anchor: str = "", recursive: bool = False) -> list[Json]:
        live, top = self._rules.live, anchor_path(anchor)
        named = {(path, name) for path, each in live.config.anchors.items() for name in each.named_tables}
        keys = {*live.ages, *named, *(("", name) for _, name in named)}
        return [_describe(live, key) for key in sorted(keys) if within(key[0], top, recursive)]


def _key(anchor: str, name: str) -> TableKey:
    if len(name) > _NAME_BYTES:
        raise TableError(f"table name too long: at most {_NAME_BYTES} characters")
    if not name or not name.isprintable() or any(mark in name for mark in "<>"):
        raise TableError(f"invalid table name {name!r}; give it without < and >")
    return anchor_path(anchor), name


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
    } | tables.tally(work.marks)


def _describe(live: Live, key: TableKey) -> Json:
    path, name = key
    anchors, table = live.config.anchors, live.config.tables[key] if key in live.ages else None
    rules = (
        sum(
            name in (getattr(_anchors, "tables_of", None) or _anchors._tables_of)(ref.rule)
            for ref in anchors[path].refs()
        )
        if path in anchors
        else 0
    )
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
