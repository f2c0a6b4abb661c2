"""Keeps the switch's rule tables and routes in step with a configuration."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from p4pf.compiler.entries import Entry, Update
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import Image, Plan, plan_change, plan_takeover
from p4pf.compiler.tables.layout import RULESET, TABLES
from p4pf.compiler.tables.tallies import Tallies
from p4pf.controller.net.routing import RoutingTables
from p4pf.controller.rulesets.counters import ADDRESSES
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import TALLIED_ADDRESSES, RulesetOption

Progress = Callable[[str], None]
PROGRESS_SECONDS = 1.0


def silent(message: str) -> None:
    """The progress report of a change that nobody watches."""


def in_use(held: list[Entry]) -> bool:
    """Whether some controller has put rules on the switch."""
    return any(entry.match is not None for entry in held)


class Writer:
    def __init__(self, switch: Datapath) -> None:
        self.written = 0  # updates that the switch has taken
        self.tallies = Tallies()  # which counters the addresses have
        self.routing = RoutingTables(switch.link)
        self._switch = switch
        self._slots_used = 0  # address counters from here on have never counted, and need no zeroing
        self._image: Image | None = None  # None while we don't know what the switch holds

    @property
    def in_step(self) -> bool:
        return self._image is not None

    async def held(self) -> list[Entry]:
        link = self._switch.link
        entries = [entry for table in TABLES for entry in await link.read_entries(table)]
        return entries + await link.read_entries("ruleset", default=True)

    async def plan(self, config: Configuration, held: list[Entry] | None = None) -> Plan:
        if self._image is not None:
            return await asyncio.to_thread(plan_change, self._image, config)
        held = await self.held() if held is None else held
        if in_use(held):
            self._slots_used = TALLIED_ADDRESSES
        options = next((each.params[1] for each in held if each.table == RULESET and each.params), 0)
        self._switch.punts.bank = int(bool(options & RulesetOption.BANK))
        await self.routing.read(self._switch.punts.bank)
        return await asyncio.to_thread(plan_takeover, held, config)

    async def carry_out(
        self,
        plan: Plan,
        progress: Progress = silent,
        in_force: Callable[[], None] | None = None,
        before: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """One write puts both the rules and their network in force, between `before` and `in_force`."""
        self._image = None
        total, done, reported = sum(map(len, plan.steps)), 0, time.monotonic()

        def report(count: int) -> None:
            nonlocal reported
            if time.monotonic() - reported >= PROGRESS_SECONDS:
                reported = time.monotonic()
                progress(f"written {done + count} of {total} entries")

        async def write(step: Sequence[Update]) -> None:
            nonlocal done
            if step:
                await self._switch.link.write([_in_bank(each, bank) for each in step], report)
                # After the last step too: when a change returns, no packet is still under the old rules.
                await self._switch.polls.fence()
                done += len(step)
                self.written += len(step)

        await ADDRESSES.zero(self._switch, [slot for slot in plan.new_slots if slot < self._slots_used])
        self._slots_used = max(self._slots_used, max(plan.new_slots, default=-1) + 1)
        *preparation, switching, clearing = plan.steps
        bank = self._switch.punts.bank
        for step in preparation:
            await write(step)
        bank = await self.routing.prepare(plan.image.configuration.network, bank)
        moves = before is not None or bank != self._switch.punts.bank
        with self._switch.punts.changing_bank() if moves else contextlib.nullcontext():
            if before is not None:
                await before()
            await write(switching)
            self._switch.punts.bank = bank
            if in_force is not None:
                in_force()
        await write(clearing)
        await self.routing.clear_spare(bank)
        self._image, self.tallies = plan.image, plan.image.tallies


def _in_bank(update: Update, bank: int) -> Update:
    change, entry = update
    if entry.table != RULESET:
        return update
    version, options = entry.params
    return change, entry._replace(
        params=(version, options & ~RulesetOption.BANK.value | bank * RulesetOption.BANK.value)
    )
