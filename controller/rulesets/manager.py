"""The owner of the live rules. It makes one change at a time, and each wholly or not at all."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.entries import Entry
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.tables import Plan
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError, LinkError, WriteError
from p4pf.controller.rulesets import checks, files
from p4pf.controller.rulesets import startup as starting
from p4pf.controller.rulesets.counters import RuleCounters
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.ids import IdCollector, UsedIds
from p4pf.controller.rulesets.journal import Saved
from p4pf.controller.rulesets.keeper import Keeper
from p4pf.controller.rulesets.leftovers import without_leftovers
from p4pf.controller.rulesets.live import Live, Loader, Net
from p4pf.controller.rulesets.records import Version
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net
from p4pf.controller.rulesets.startup import Choice, Past, Veto
from p4pf.controller.rulesets.writer import PROGRESS_SECONDS, Progress, Writer, in_use, silent
from p4pf.controller.switch.datapath import Datapath

log = logging.getLogger(__name__)


class RuleManager:
    def __init__(
        self,
        switch: Datapath,
        startup: Startup,
        live: Live,
        keeper: Keeper,
        used_ids: UsedIds,
        used_tags: UsedIds,
        veto: Veto,
    ) -> None:
        self.startup = startup
        self.live = live
        self.active = ActiveRules(live.config)
        self._veto = veto
        self.notes: list[str] = []  # for the user, about how it started
        self.adopted = False  # whether the rules were last written to this very switch
        self.files_refused = False  # at the start, and no main rule set has been loaded since
        self.writer = Writer(switch)
        self.counters = RuleCounters(switch)
        self.instance = switch.link.instance
        self.keeper = keeper
        self.ids = IdCollector(self.counters, used_ids, used_tags)
        self.lock = asyncio.Lock()  # whoever calls `commit` or `record` holds it
        self.changed = time.monotonic()

    @classmethod
    async def start(
        cls,
        switch: Datapath,
        startup: Startup,
        *,
        used_ids: UsedIds,
        used_tags: UsedIds,
        veto: Veto = starting.no_veto,
        previous: RuleManager | None = None,
        progress: Progress = log.warning,
    ) -> RuleManager:
        """Put in force the rules of `previous`, or else of the journal and the files, in one step."""
        held, instance = await Writer(switch).held(), switch.link.instance
        if previous is not None and not previous.keeper.overtaken():
            past, choice = previous._hand_over()
        else:
            counted = RuleCounters(switch).counted if in_use(held) else None
            past, choice = await starting.prepare(startup, instance, counted, veto)
        manager = cls(switch, startup, choice.live, past.keeper, used_ids, used_tags, veto)
        manager.adopted = past.saved is not None and past.saved.of(instance)
        manager.active.former_network = None if past.saved is None else past.saved.live.net.network
        try:
            if choice.live.net.network != manager.active.former_network:
                attached = manager.active.former_network if manager.adopted else None
                warnings = await manager._check_devices(attached, choice.live.net)
                choice.notes.extend(map(str, warnings))
            await manager._begin(choice, held, progress)
        except (ConfigError, WriteError) as error:
            if past.saved is None or choice.live.config is past.saved.live.config:
                raise
            await manager._begin(starting.refuse(startup, past.saved.live, error), None, progress)
        manager.notes[:0] = past.notes
        if previous is not None:
            manager.active.overloads = previous.active.overloads
            manager.active.pending.set()
        return manager

    def _hand_over(self) -> tuple[Past, Choice]:
        """For our successor on the next connection."""
        live = replace(self.live, config=self.active.config)
        notes = [] if live.config.enabled else ["the filter is still DISABLED; `p4pfctl -e` enables it"]
        past = Past(self.keeper, Saved(self.instance, live, complete=True), notes)
        return past, Choice(live, [], self.files_refused)

    async def _begin(self, choice: Choice, held: list[Entry] | None, progress: Progress) -> None:
        self.notes, self.files_refused = choice.notes, choice.refused
        self._publish(without_leftovers(choice.live, self.adopted))
        plan = await self.writer.plan(self.active.config, held)
        await self.record(self.live)
        await self.writer.carry_out(plan, progress)

    @property
    def unsaved(self) -> str | None:
        """Why the journal lacks what is in force, if it does."""
        return self.keeper.trouble

    def status(self) -> dict[str, Any]:
        journal = {"saved": self.unsaved is None, "cause": self.unsaved}
        return {"journal": journal, "files_refused": self.files_refused}

    async def change(
        self, make: Callable[[Live], Live], progress: Progress = silent, dry: bool = False
    ) -> None:
        """Put `make(live)` in force. It runs in a thread."""
        async with self.lock:
            new = await asyncio.to_thread(make, self.live)
            if new.config is not self.live.config:
                await self.commit(new, progress, dry)
            elif new is not self.live and not dry:
                await self.record(new)
                self._publish(new)

    async def load(
        self,
        source: Source | None,
        inputs: Inputs,
        *,
        net: tuple[str, str] | None = None,
        loader: Loader = Loader(),  # noqa: B008
        progress: Progress = silent,
        dry: bool = False,
        also: Callable[[Live], Live] | None = None,
    ) -> list[Diagnostic]:
        """Load rules, a network (its file's name and text) or both, and `also`, as one change.

        Returns the warnings.
        """
        async with self.lock:
            live = self.live if net is None else self.live.with_net(parse_net(*net, self.live.net.ids))
            warnings = [] if net is None else await self._check_devices(self.active.network, live.net)
            if source is not None:
                with _saying(progress, f"parsing {source.name}"):
                    ruleset = await asyncio.to_thread(source.parse, live.net.network, inputs)
                    warnings += await asyncio.to_thread(enforceable, ruleset, live.net.network)
                await self.ids.make_room(self.active.config, ruleset)

            def make(live: Live) -> Live:
                if source is not None:
                    live = checks.loaded(live, source, ruleset, loader, time.time())
                if net is not None:
                    checks.check_host_rules(live)
                origin = files.origin_after(self.startup, live.origin, source, inputs, net and net[1])
                live = replace(live, origin=origin)
                return live if also is None else also(live)

            registry = live.config.registry
            checkpoint = registry.checkpoint()
            try:
                live = await asyncio.to_thread(make, live)
                plan = await self._plan(live, progress)
            except Exception:
                registry.undo(checkpoint)
                raise
            if dry:
                registry.undo(checkpoint)
            else:
                main = self.active.config.main
                await self._carry_out(live, plan, progress)
                self.files_refused &= self.active.config.main is main
        return warnings

    async def _check_devices(self, old: Network | None, net: Net) -> list[Diagnostic]:
        await self.writer.routing.devices.look()
        return self.writer.routing.devices.check(net.file, old, net.network)

    async def enable(self, on: bool) -> bool:
        """Returns whether that changed anything."""
        async with self.lock:
            if changes := self.active.config.enabled != on:
                await self.commit(self.live.with_enabled(on, time.time()))
        return changes

    async def flush(self, anchor: str, recursive: bool, parts: Collection[str]) -> None:
        async with self.lock:
            await self.commit(self.live.flush(anchor, recursive, parts))

    async def commit(self, new: Live, progress: Progress = silent, dry: bool = False) -> None:
        plan = await self._plan(new, progress)
        if not dry:
            await self._carry_out(new, plan, progress)

    async def _plan(self, new: Live, progress: Progress) -> Plan:
        self._veto(new.config)
        with _saying(progress, "compiling"):
            return await self.writer.plan(new.config)

    async def _carry_out(self, new: Live, plan: Plan, progress: Progress) -> None:
        self.changed = time.monotonic()
        old = self.live
        moves = new.net.network != old.net.network

        async def move() -> None:
            for mover in self.active.movers:
                await mover(new.net.network)
            await self.record(new)

        try:
            # The journal first: after a crash, the next controller finishes what this one began.
            # But it would not know the old network, so the journal gets a new one only after the movers.
            if not moves:
                await self.record(new)
            await self.writer.carry_out(plan, progress, partial(self._enforce, new), move if moves else None)
            await self._tell_listeners()
        except ControllerError as error:
            await self._roll_back(old, error)
            raise

    async def _tell_listeners(self) -> None:
        for listener in self.active.listeners:
            await listener()

    async def _roll_back(self, old: Live, cause: ControllerError) -> None:
        await self.record(old)
        if isinstance(cause, LinkError):
            self._publish(old)  # for the next connection
        else:
            await self.writer.carry_out(
                await self.writer.plan(old.config), silent, partial(self._enforce, old)
            )
            await self._tell_listeners()

    async def record(self, live: Live) -> None:
        """It never fails: what can't be saved is enforced all the same, and the upkeep tries again."""
        if self.startup.journal is not None:
            was_saved = self.unsaved is None
            await asyncio.to_thread(self.keeper.save, Version.of(live), self.instance)
            if was_saved and self.unsaved:
                self.active.pending.set()

    def _publish(self, live: Live) -> None:
        self.live = live
        self.active.logins = live.logins
        self.active.publish(live.config)

    def _enforce(self, live: Live) -> None:
        self._publish(live)
        for watcher in self.active.watchers:
            watcher()


@contextlib.contextmanager
def _saying(progress: Progress, message: str) -> Iterator[None]:
    """Report `message` if the work turns out to be slow."""
    timer = asyncio.get_running_loop().call_later(2 * PROGRESS_SECONDS, progress, message)
    try:
        yield
    finally:
        timer.cancel()
