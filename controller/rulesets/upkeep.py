"""Changes that nobody waits for: `overload`, `once`, a trial's end, freeing ids, and saving."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import LiveTable
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError, LinkError, WriteError
from p4pf.controller.rulesets import checks, following, tables, trial
from p4pf.controller.rulesets.changes import Change
from p4pf.controller.rulesets.keeper import RETRY_SECONDS
from p4pf.controller.rulesets.leftovers import without_openings
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.rulesets.records import Version

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 10.0


async def run(manager: RuleManager) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(_tend(manager))
            group.create_task(_keep_tidy(manager))
    finally:
        if manager.clearing is not None:
            manager.clearing.cancel()
        if manager.unsaved or manager.active.spent:
            live = replace(manager.live, config=manager.active.config)
            manager.keeper.save(Version.of(live), manager.instance)


@contextlib.contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except LinkError:
        raise
    except (ConfigError, ControllerError) as error:
        log.warning("%s", error)


async def _tend(manager: RuleManager) -> None:
    pending = manager.active.pending
    while True:
        rest = UPKEEP_SECONDS
        if manager.live.trial is not None:
            # Past its end, going back has failed, and is tried again.
            rest = min(rest, manager.live.trial.timer.left or RETRY_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(rest, manager.keeper.pause) if manager.unsaved else rest):
                await pending.wait()
        with _logging_failure():
            if manager.unsaved and not pending.is_set():
                async with manager.lock:
                    await manager.record(manager.live)
            pending.clear()
            await _settle(manager, manager.active)
        with _logging_failure():
            await _end_trial(manager)


async def _end_trial(manager: RuleManager) -> None:
    def is_over(live: Live) -> bool:
        return live.trial is not None and not live.trial.timer.left

    async def go_back(wholly: bool, live: Live) -> Live:
        if not is_over(live):
            return live
        back = trial.gone_back(live, wholly)
        return await following.in_step(back, manager.host) if manager.host else back

    if not is_over(manager.live):
        return
    try:
        await manager.make(Change(partial(go_back, False), None))
    except (ConfigError, WriteError) as error:
        log.warning("the anchors that were loaded during the trial are LOST: %s", error)
        await manager.make(Change(partial(go_back, True), None))
    log.warning("a load was not confirmed in time, and the earlier rules are back in force")


async def _settle(manager: RuleManager, active: ActiveRules) -> None:
    if active.spent:
        await manager.change(partial(_used_up, spent := set(active.spent)))
        active.spent -= spent
    overloads, active.overloads = active.overloads, {}
    now = time.time()

    def edit(live: Live) -> Live:
        for key, entries in overloads.items():
            add = partial(_overloaded, key, entries, now)
            live = trial.also_earlier(add(live), key, add)
        checks.check_limits(live, "overload")
        return live

    try:
        if overloads:
            await manager.change(edit)
    except (LinkError, asyncio.CancelledError):
        # For the next connection.
        for key, entries in overloads.items():
            active.overloads.setdefault(key, set()).update(entries)
        raise


def _used_up(spent: set[int], live: Live) -> Live:
    return replace(live, config=live.config.expire(own for own in spent if own in live.config.by_id))


async def _keep_tidy(manager: RuleManager) -> None:
    while True:
        await asyncio.sleep(UPKEEP_SECONDS)
        with _logging_failure():
            await _tidy(manager)


async def _tidy(manager: RuleManager) -> None:
    await manager.change(without_openings)
    # A packet that met the old rules a moment ago may be about to make a state.
    if time.monotonic() - manager.changed > 1:
        await manager.ids.collect_idle()
    with manager.order.accept(manager.live.config.registry.serial) as turn:
        if turn.is_first.is_set():
            await manager.writer.relabel()
    async with manager.lock:
        await manager.record(manager.live)


def _overloaded(key: TableKey, entries: set[TableEntry], now: float, live: Live) -> Live:
    """Adds as many as `set limit table-entries` has room for."""
    if key not in live.ages:
        live = live.with_table(key, LiveTable(), tables.Ages(now, now))
    marks = tables.COMMANDS["add"](live.config.tables[key].addresses, list(entries))
    room = checks.table_room(live)
    new = marks.only("A")
    if len(new) > room:
        log.warning("overload: %d addresses are over `set limit table-entries`", len(new) - room)
    return live.with_marks(key, new.only("A", room), now)
