"""The owner of the live rules. It makes one change at a time, and each wholly or not at all."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.evaluator import Configuration, LiveTable, Registry, RuleRef
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.host_rules import host_refusals
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.policy import RULE_IDS
from p4pf.compiler.rules import Family, Options, RuleSet, TableEntry
from p4pf.controller.errors import ControllerError, LinkError, WriteError
from p4pf.controller.rulesets import checks, tables
from p4pf.controller.rulesets import startup as files
from p4pf.controller.rulesets.counters import RuleCounters
from p4pf.controller.rulesets.journal import Journal, JournalError
from p4pf.controller.rulesets.live import Live, Loader, Net
from p4pf.controller.rulesets.records import Version
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net
from p4pf.controller.rulesets.startup import Startup
from p4pf.controller.rulesets.writer import PROGRESS_SECONDS, Progress, Writer, in_use, silent

if TYPE_CHECKING:
    from p4pf.controller.switch import Switch

log = logging.getLogger(__name__)

UsedIds = Callable[[], Awaitable[Collection[int]]]

UPKEEP_SECONDS = 10.0
MAX_PENDING_OVERLOADS = 65536
_SPARE_IDS = 8192  # for sets of match rules, which take ids as packets find them


class RuleManager:
    def __init__(self, switch: Switch, startup: Startup, live: Live, used_ids: UsedIds) -> None:
        self.startup = startup
        self.live = live
        self.config = live.config  # what the evaluator reads: `live`, less the `once` rules just used up
        self.listeners: list[Callable[[], Awaitable[None]]] = []
        self.vetoes: list[Callable[[Configuration], object]] = []  # each may refuse a change, by ConfigError
        self.notes: list[str] = []  # for the user, about how it started
        self.adopted = False
        self.writer = Writer(switch)
        self.counters = RuleCounters(switch)
        self._instance = switch.link.instance
        self._journal = None if startup.journal is None else Journal(startup.journal, self._instance)
        self._used_ids = used_ids
        self._lock = asyncio.Lock()
        self._changed = time.monotonic()
        self._overloads: dict[TableKey, set[TableEntry]] = {}
        self._spent: set[int] = set()
        self._pending = asyncio.Event()

    @classmethod
    async def start(
        cls,
        switch: Switch,
        startup: Startup,
        *,
        used_ids: UsedIds,
        previous: RuleManager | None = None,
        progress: Progress = log.warning,
    ) -> RuleManager:
        """Put in force the rules of `previous`, or else of a journal that matches, or else of the files."""
        held = await Writer(switch).held()
        notes: list[str] = []
        if previous is not None:
            live, instance = replace(previous.live, config=previous.config), previous._instance
        elif saved := await asyncio.to_thread(_recall, startup, switch.link.instance, notes):
            instance, live = saved
            notes += await asyncio.to_thread(files.differences, startup, live)
        else:
            read = await asyncio.to_thread(files.read, startup)
            notes += map(str, read.warnings)
            registry = await RuleCounters(switch).avoiding() if in_use(held) else Registry()
            live, instance = await asyncio.to_thread(read.live, registry), None
        manager = cls(switch, startup, live, used_ids)
        manager.notes, manager.adopted = notes, instance == switch.link.instance
        plan = await manager.writer.plan(live.config, held)
        await manager._record(live)
        await manager.writer.carry_out(plan, progress)
        return manager

    @property
    def network(self) -> Network:
        return self.config.network

    @property
    def options(self) -> Options:
        return self.config.options

    @property
    def enabled(self) -> bool:
        return self.config.enabled

    def rule_of(self, counter_id: int) -> RuleRef | None:
        """A loaded rule, or an unloaded one that a state still uses."""
        return self.config.registry.rule(counter_id)

    # Changes that somebody waits for

    async def change(
        self, make: Callable[[Live], Live], progress: Progress = silent, dry: bool = False
    ) -> None:
        """Put `make(live)` in force. It runs in a thread."""
        async with self._lock:
            new = await asyncio.to_thread(make, self.live)
            if new is not self.live:
                await self._commit(new, progress, dry)

    async def load(
        self,
        source: Source | None,
        inputs: Inputs,
        *,
        net: tuple[str, str] | None = None,
        loader: Loader = Loader(),  # noqa: B008
        progress: Progress = silent,
        dry: bool = False,
    ) -> list[Diagnostic]:
        """Load rules, a network (its file's name and text) or both at once. Returns the warnings."""
        async with self._lock:
            live = self.live if net is None else self.live.with_net(parse_net(*net, self.live.net.ids))
            warnings = _new_ports(self.live.net, live.net)
            if source is not None:
                with _saying(progress, f"parsing {source.name}"):
                    ruleset = await asyncio.to_thread(source.parse, live.net.network, inputs)
                    warnings += await asyncio.to_thread(enforceable, ruleset, live.net.network)
                await self._make_room(ruleset)
                live = await asyncio.to_thread(checks.loaded, live, source, ruleset, loader, time.time())
            # The rules that stay were checked against the old network.
            if net and (refused := host_refusals((ref.rule for ref in live.config.refs()), live.net.network)):
                raise ConfigError(refused)
            await self._commit(live, progress, dry)
        return warnings

    async def enable(self, on: bool) -> bool:
        """Returns whether that changed anything."""
        async with self._lock:
            if changes := self.enabled != on:
                await self._commit(
                    replace(self.live, config=self.live.config.with_enabled(on), since=time.time())
                )
        return changes

    async def flush(self, anchor: str, recursive: bool, parts: Collection[str]) -> None:
        async with self._lock:
            await self._commit(self.live.flush(anchor, recursive, parts))

    async def _commit(self, new: Live, progress: Progress = silent, dry: bool = False) -> None:
        for veto in self.vetoes:
            veto(new.config)
        with _saying(progress, "compiling"):
            plan = await self.writer.plan(new.config)
        if dry:
            return
        self._changed = time.monotonic()
        try:
            # The journal first: after a crash, the next controller finishes what this one began.
            await self._record(new)
            await self.writer.carry_out(plan, progress)
        except ControllerError as error:
            await self._roll_back(error)
            raise
        old = self.live
        self._publish(new)
        try:
            await self._tell_listeners()
        except WriteError:
            # The switch has no room for the new routes, say. Then the rules go back too.
            await self._record(old)
            await self.writer.carry_out(await self.writer.plan(old.config))
            self._publish(old)
            await self._tell_listeners()
            raise

    async def _tell_listeners(self) -> None:
        for listener in self.listeners:
            await listener()

    async def _roll_back(self, cause: ControllerError) -> None:
        with contextlib.suppress(JournalError):
            await self._record(self.live)
        if not (self.writer.in_step or isinstance(cause, LinkError)):
            await self.writer.carry_out(await self.writer.plan(self.live.config))

    async def _record(self, live: Live) -> None:
        if self._journal is not None:
            await asyncio.to_thread(self._journal.write, Version.of(live))

    def _publish(self, live: Live) -> None:
        self.live = live
        self._spent -= live.config.expired
        self.config = live.config.expire(self._spent) if self._spent else live.config

    # Changes that packets ask for

    def overload(self, rule_id: int, table: str, family: int, address: int) -> None:
        """Add an address to the table that a rule's `overload` names, as soon as `run` can."""
        ref = self.rule_of(rule_id)
        waiting = self._overloads.setdefault(self.config.table_key(ref.path if ref else "", table), set())
        if len(waiting) < MAX_PENDING_OVERLOADS:
            waiting.add(TableEntry(Family(family), address, Family(family).bits))
            self._pending.set()

    def retire(self, rule_id: int) -> None:
        """Use up a `once` rule. The evaluator, which alone matches such rules, skips it from now on."""
        self._spent.add(rule_id)
        self._publish(self.live)
        self._pending.set()

    async def run(self) -> None:
        """Carry out `overload` and `retire`, and free the ids of rules that nothing uses any more."""
        due = time.monotonic() + UPKEEP_SECONDS
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(due - time.monotonic()):
                    await self._pending.wait()
            try:
                async with self._lock:
                    await self._settle()
                    if time.monotonic() >= due:
                        due = time.monotonic() + UPKEEP_SECONDS
                        await self._upkeep()
            except LinkError:
                raise
            except (ConfigError, ControllerError) as error:
                due = time.monotonic() + UPKEEP_SECONDS
                log.warning("%s", error)

    async def _settle(self) -> None:
        self._pending.clear()
        if self._spent:
            await self._commit(replace(self.live, config=self.config))
        overloads, self._overloads = self._overloads, {}
        live = _overloaded(self.live, overloads.items(), time.time())
        if live is not self.live:
            checks.check_limits(live, "overload")
            await self._commit(live)

    async def _upkeep(self) -> None:
        if not self.writer.in_step:
            await self._commit(self.live)
        # A packet that met the old rules a moment ago may be about to make a state.
        if time.monotonic() - self._changed > 1 and self._taken() > len(list(self.config.refs())):
            await self._collect()
        await self._record(self.live)

    def _taken(self) -> int:
        numbers = self.config.registry.dump()
        return sum(len(ids) for _, _, ids in numbers["loads"]) + len(numbers["sets"])

    async def _make_room(self, ruleset: RuleSet) -> None:
        wanted = sum(1 for each in ruleset.walk() for _ in each.all_rules())
        if self._taken() + wanted > RULE_IDS - _SPARE_IDS:
            await self._collect()

    async def _collect(self) -> None:
        used = await self._used_ids()
        await self.counters.free(self.config, {*used, *(ref.id for ref in self.config.refs())})


def _recall(startup: Startup, instance: int, notes: list[str]) -> tuple[int, Live] | None:
    try:
        saved = None if startup.journal is None else Journal(startup.journal, instance).read()
    except JournalError as error:
        notes.append(f"{error}; loading {startup.file} afresh")
        return None
    return saved if saved is not None and saved.instance == instance else None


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


def _new_ports(old: Net, new: Net) -> list[Diagnostic]:
    known = {(port, interface.device) for port, interface in old.network.ports.items()}
    return [
        Diagnostic(
            Position(new.file),
            f"a running switch keeps its ports: restart it to attach {interface.name} to port {port}",
            warning=True,
        )
        for port, interface in new.network.ports.items()
        if (port, interface.device) not in known
    ]


@contextlib.contextmanager
def _saying(progress: Progress, message: str) -> Iterator[None]:
    """Report `message` if the work turns out to be slow."""
    timer = asyncio.get_running_loop().call_later(2 * PROGRESS_SECONDS, progress, message)
    try:
        yield
    finally:
        timer.cancel()
