"""The owner of the live rules. It makes each change wholly or not at all."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from p4pf.common.namespaces import path_of
from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Configuration, RuleList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.tables import Ahead, Plan
from p4pf.compiler.tables.layout import NotSmall
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError, LinkError, WriteError
from p4pf.controller.net.host import Host
from p4pf.controller.rulesets import following, trial
from p4pf.controller.rulesets import startup as starting
from p4pf.controller.rulesets.changes import Change, Load, in_thread
from p4pf.controller.rulesets.counters import RuleCounters
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.ids import IdCollector, UsedIds
from p4pf.controller.rulesets.journal import Saved
from p4pf.controller.rulesets.keeper import Keeper
from p4pf.controller.rulesets.leftovers import without_leftovers
from p4pf.controller.rulesets.live import Live, Loader, Net
from p4pf.controller.rulesets.order import Edit, Order, Turn
from p4pf.controller.rulesets.pauses import short_pauses
from p4pf.controller.rulesets.progress import Progress, paced, silent
from p4pf.controller.rulesets.records import Version
from p4pf.controller.rulesets.sources import Source, parse_net
from p4pf.controller.rulesets.startup import Choice, Past, Veto
from p4pf.controller.rulesets.writer import Writer, in_use
from p4pf.controller.switch.datapath import Datapath

log = logging.getLogger(__name__)

_AWAITED_ENTRIES = 50_000
"""If a change leaves more than these behind, which no packet can meet, its client does not wait for them."""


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
        host: Host | None = None,
    ) -> None:
        self.host = host
        self.startup = startup
        self.live = live
        self.active = ActiveRules(live.config)
        self.veto = veto
        self.notes: list[str] = []  # for the user, about how it started
        self.adopted = False  # whether the rules were last written to this very switch
        self.files_refused = False  # at the start, and no main rule set has been loaded since
        self.writer = Writer(switch)
        self.counters = RuleCounters(switch)
        self.instance = switch.link.instance
        self.keeper = keeper
        self.clearing: asyncio.Task[None] | None = None  # of what the last large change has left
        self._coming: list[Live] = []  # the two sides of the change that is being carried out
        self.order = Order()
        self.ids = IdCollector(
            self.counters, used_ids, used_tags, lambda: [self.live, *self._coming], self.order
        )
        self.lock = self.writer.lock  # whoever calls `record` holds it
        self.changed = time.monotonic()  # the rules, not the tables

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
        host = None
        if (startup.follows and startup.net is None) or choice.live.net.network.per_link:
            host = Host(path_of(startup.namespace) if startup.net else None, switch.link.address)
            choice = choice._replace(live=await following.in_step(choice.live, host))
        manager = cls(switch, startup, choice.live, past.keeper, used_ids, used_tags, veto, host)
        manager.adopted = past.saved is not None and past.saved.of(instance)
        manager.active.former_network = None if past.saved is None else past.saved.live.net.network
        try:
            if host is None and choice.live.net.network != manager.active.former_network:
                attached = manager.active.former_network if manager.adopted else None
                warnings = await manager._check_devices(attached, choice.live.net)
                choice.notes.extend(map(str, warnings))
            await manager._begin(choice, held, progress)
        except (ConfigError, WriteError) as error:
            if past.saved is None or choice.live.config is past.saved.live.config:
                raise
            kept = await following.in_step(past.saved.live, host) if host else past.saved.live
            await manager._begin(starting.refuse(startup, kept, error), None, progress)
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
        with paced(progress) as report:
            await self.writer.carry_out(plan, report)
        await asyncio.to_thread(_lay_out_steps, self.active.config)

    @property
    def unsaved(self) -> str | None:
        """Why the journal lacks what is in force, if it does."""
        return self.keeper.trouble

    def status(self) -> dict[str, Any]:
        journal = {"saved": self.unsaved is None, "cause": self.unsaved}
        return {"journal": journal, "files_refused": self.files_refused}

    async def change(self, edit: Edit, *, overtakes: bool = True) -> None:
        """Put `edit(live)` in force. It runs in a thread, and if it `overtakes` maybe more than once."""
        await self.make(Change(in_thread(edit), edit if overtakes else None))

    async def load(
        self,
        source: Source | None,
        inputs: Inputs,
        *,
        net: tuple[str, str] | None = None,
        loader: Loader = Loader(),  # noqa: B008
        progress: Progress = silent,
        dry: bool = False,
        also: Edit = lambda live: live,
        on_trial: trial.Load | None = None,
    ) -> list[Diagnostic]:
        """Load rules, a network (its file's name and text) or both, and `also`, as one change.

        Returns the warnings.
        """
        with_net = partial(self._with_net, net)
        load = Load(self.startup, self.ids, source, inputs, net and net[1], with_net, loader, also, on_trial)
        await self.make(load, progress, dry)
        return load.warnings

    async def _with_net(self, net: tuple[str, str] | None, live: Live) -> tuple[Live, list[Diagnostic]]:
        if net is None:
            return live, []
        given, old = parse_net(*net, live.net.ids), live.net.network
        if self.host or given.network.per_link:
            live, warnings = await following.reloaded(live.with_net(given), self.host)
            return live, warnings + await self._check_devices(old, given)
        warnings = await self._check_devices(old, given)
        return live.with_net(given), warnings + following.unheld(given.file, given.network, old)

    async def _check_devices(self, old: Network | None, net: Net) -> list[Diagnostic]:
        await self.writer.routing.devices.look()
        return self.writer.routing.devices.check(net.file, old, net.network)

    async def enable(self, on: bool) -> bool:
        """Returns whether that changed anything."""
        changes: list[bool] = []

        def edit(live: Live) -> Live:
            changes.append(live.config.enabled != on)
            return live.with_enabled(on, time.time()) if changes[-1] else live

        await self.change(edit)
        return changes[0]

    async def flush(self, anchor: str, recursive: bool, parts: Collection[str]) -> None:
        await self.change(lambda live: live.flush(anchor, recursive, parts), overtakes=bool(anchor))

    async def make(self, change: Change, progress: Progress = silent, dry: bool = False) -> None:
        serial = self.live.config.registry.serial
        with self.order.accept(serial, change.bars_loads) as turn, paced(progress) as report:
            if await change.may_overtake(self.live, turn):
                with contextlib.suppress(NotSmall), self._drafting(change):
                    await self._make_small(turn, change, report, dry)
                    return
            report("waiting for an earlier change")
            await turn.is_first.wait()
            with short_pauses(), self._drafting(change):
                await self._make_large(turn, change, report, dry)

    @contextlib.contextmanager
    def _drafting(self, change: Change) -> Iterator[None]:
        try:
            yield
        finally:
            if change.draft is not None:
                self.live.config.registry.discard(change.draft)
                change.draft = None

    async def _make_small(self, turn: Turn, change: Change, progress: Progress, dry: bool) -> None:
        async with self.lock:
            old = self.live
            made = await change.make(old, progress)
            new = turn.with_later(made)
            if new.config is not old.config or not self.writer.in_step:
                self.veto(new.config)
                plan = await self.writer.plan(new.config, small=True)
                if not dry:
                    await self._carry_out(new, plan, progress, change.draft)
            elif new is not old and not dry:
                await self.record(new)
                self._publish(new)
            if not dry:
                turn.overtake(change.again(made))

    async def _make_large(self, turn: Turn, change: Change, progress: Progress, dry: bool) -> None:
        """It holds the lock only to start, for each share of prefixes, and to come into force."""
        if self.clearing is not None:
            await asyncio.wait([self.clearing])
        async with self.lock:
            await self._get_in_step()
            old, image = self.live, self.writer.reserve(dry)
        done = None
        try:
            made = await change.make(old, progress)
            if made is old:
                return
            progress("compiling")
            self.veto(made.config)
            ahead = await asyncio.to_thread(Ahead.of, image, made.config)
            if dry:
                return
            version = Version.of(made, change.draft)
            preparing = asyncio.create_task(asyncio.to_thread(self._prepare, version, made.config))
            try:
                await self.writer.write_ahead(ahead, progress)
            finally:
                await preparing
            async with self.lock:
                new = await asyncio.to_thread(turn.with_later, made)
                if self.host and self.live.net is not old.net:
                    new = await following.in_step(new, self.host)
                self.veto(new.config)
                plan = await self.writer.plan(new.config, ahead=ahead)
                await self._carry_out(new, plan, progress, change.draft)
                done = plan
        except (LinkError, asyncio.CancelledError):
            dry = True  # the next connection takes over whatever the switch holds
            raise
        finally:
            if done and done.left > _AWAITED_ENTRIES:
                self.clearing = asyncio.create_task(self._clear_later(done))
            elif not dry:
                await self._clear(done, progress)

    async def _clear(self, plan: Plan | None, progress: Progress) -> None:
        await self.writer.clear(plan, progress)
        async with self.lock:
            await self._get_in_step()

    async def _clear_later(self, plan: Plan) -> None:
        try:
            await self._clear(plan, silent)
        except (ConfigError, ControllerError) as error:
            log.warning("unused entries stay on the switch for now: %s", error)

    def _prepare(self, version: Version, config: Configuration) -> None:
        self.keeper.prepare(version)
        _lay_out_steps(config)

    async def _get_in_step(self) -> None:
        if not self.writer.in_step:
            await self._carry_out(self.live, await self.writer.plan(self.live.config), silent, None)

    async def _carry_out(self, new: Live, plan: Plan, progress: Progress, draft: int | None) -> None:
        old = self.live
        if new.config.anchors is not old.config.anchors:
            self.changed = time.monotonic()
        moves = new.net.network != old.net.network

        async def move() -> None:
            for mover in self.active.movers:
                await mover(new.net.network)
            await self.record(new)

        take_back = None if draft is None else new.config.registry.settle(draft, new.config.by_id)
        self._coming = [old, new]
        try:
            # The journal first: after a crash, the next controller finishes what this one began.
            # But it would not know the old network, so the journal gets a new one only after the movers.
            if not moves:
                await self.record(new)
            await self.writer.carry_out(plan, progress, partial(self._enforce, new), move if moves else None)
            await self._tell_listeners()
        except ControllerError as error:
            if take_back is not None:
                take_back()
            await self._roll_back(old, error)
            raise
        finally:
            self._coming = []
        self.files_refused &= draft is None or new.config.main is old.config.main

    async def _tell_listeners(self) -> None:
        for listener in self.active.listeners:
            await listener()

    async def _roll_back(self, old: Live, cause: ControllerError) -> None:
        await self.record(old)
        if isinstance(cause, LinkError):
            self._publish(old)  # for the next connection
        else:
            self.writer.forget()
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


def _lay_out_steps(config: Configuration) -> None:
    """Or else the first packet for the evaluator would wait for it, and every other behind that."""
    for anchor in config.anchors.values():
        for kind in RuleList:
            if kind is not RuleList.ETHER:
                config.steps(anchor, kind)
