"""Changes that nobody waits for: `overload`, `once`, freeing ids, and saving what is unsaved."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from dataclasses import replace

from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import LiveTable
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError, LinkError
from p4pf.controller.rulesets import checks, tables
from p4pf.controller.rulesets.leftovers import without_openings
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.rulesets.records import Version

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 10.0


async def run(manager: RuleManager) -> None:
    try:
        await _tend(manager)
    finally:
        if manager.unsaved or manager.active.spent:
            live = replace(manager.live, config=manager.active.config)
            manager.keeper.save(Version.of(live), manager.instance)


async def _tend(manager: RuleManager) -> None:
    due, pending = time.monotonic() + UPKEEP_SECONDS, manager.active.pending
    while True:
        rest = due - time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(rest, manager.keeper.pause) if manager.unsaved else rest):
                await pending.wait()
        try:
            async with manager.lock:
                if manager.unsaved and not pending.is_set():
                    await manager.record(manager.live)
                await _settle(manager, manager.active)
                if time.monotonic() >= due:
                    due = time.monotonic() + UPKEEP_SECONDS
                    await _tidy(manager)
        except LinkError:
            raise
        except (ConfigError, ControllerError) as error:
            due = time.monotonic() + UPKEEP_SECONDS
            log.warning("%s", error)


async def _settle(manager: RuleManager, active: ActiveRules) -> None:
    active.pending.clear()
    if active.spent:
        await manager.commit(replace(manager.live, config=active.config))
    overloads, active.overloads = active.overloads, {}
    live = _overloaded(manager.live, overloads.items(), time.time())
    if live is not manager.live:
        checks.check_limits(live, "overload")
        try:
            await manager.commit(live)
        except (LinkError, asyncio.CancelledError):
            # For the next connection.
            for key, entries in overloads.items():
                active.overloads.setdefault(key, set()).update(entries)
            raise


async def _tidy(manager: RuleManager) -> None:
    live = without_openings(manager.live)
    if live is not manager.live or not manager.writer.in_step:
        await manager.commit(live)
    # A packet that met the old rules a moment ago may be about to make a state.
    if time.monotonic() - manager.changed > 1:
        await manager.ids.collect_idle(manager.active.config)
    await manager.record(manager.live)


def _overloaded(live: Live, overloads: Iterable[tuple[TableKey, set[TableEntry]]], now: float) -> Live:
    """Adds as many as `set limit table-entries` has room for."""
    for key, entries in overloads:
        if key not in live.ages:
            live = live.with_table(key, LiveTable(), tables.Ages(now, now))
        marks = tables.COMMANDS["add"](live.config.tables[key].addresses, list(entries))
        room = max(0, live.config.options.limits["table-entries"] - checks.table_entries(live))
        new = [mark for mark in marks if mark.letter == "A"]
        if len(new) > room:
            log.warning("overload: %d addresses are over `set limit table-entries`", len(new) - room)
        live = live.with_marks(key, new[:room], now)
    return live
