"""Keeps the switch's rule tables and routes in step with a configuration."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from p4pf.compiler.entries import Entry, Update, size_of
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import Ahead, Image, Plan, plan_change, plan_takeover, plans
from p4pf.compiler.tables.layout import RULESET, TABLES
from p4pf.compiler.tables.tallies import Tallies
from p4pf.controller.errors import WriteError
from p4pf.controller.net.routing import RoutingTables
from p4pf.controller.rulesets.counters import ADDRESSES
from p4pf.controller.rulesets.progress import Progress, silent
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import TALLIED_ADDRESSES, RulesetOption

_SHARE_SECONDS = 0.04  # for which a large change keeps a small one waiting
_SHARES = 200, 20_000  # the least and the most entries

_Share = Callable[[Image, int], tuple[Image, list[Update]] | None]


class _Meter:
    def __init__(self, progress: Progress, verb: str, total: int) -> None:
        self._progress, self._verb, self._total = progress, verb, total
        self.done = 0

    def __call__(self, more: int) -> None:
        self._progress(f"{self._verb} {self.done + more} of {self._total} entries")


def in_use(held: list[Entry]) -> bool:
    """Whether some controller has put rules on the switch."""
    return any(entry.match is not None for entry in held)


class Writer:
    """Whoever plans or carries out holds `lock`. The steps of a large change take it when they need it."""

    def __init__(self, switch: Datapath) -> None:
        self.lock = asyncio.Lock()
        self.written = 0  # updates that the switch has taken
        self.tallies = Tallies()  # which counters the addresses have
        self.routing = RoutingTables(switch.link)
        self._switch = switch
        self._slots_used = 0  # address counters from here on have never counted, and need no zeroing
        self._image: Image | None = None  # None while we don't know what the switch holds
        self._spare_bank = asyncio.Lock()
        self._reserved = self._begun = False  # by a large change; whether it has written anything
        self._share = 2000
        self._labelled: object = None

    @property
    def in_step(self) -> bool:
        return self._image is not None

    def forget(self) -> None:
        """The next plan starts from what the switch is found to hold."""
        self._image = None

    async def held(self) -> list[Entry]:
        link = self._switch.link
        entries = [entry for table in TABLES for entry in await link.read_entries(table)]
        return entries + await link.read_entries("ruleset", default=True)

    async def plan(
        self,
        config: Configuration,
        held: list[Entry] | None = None,
        ahead: Ahead | None = None,
        small: bool = False,
    ) -> Plan:
        if self._image is not None or ahead:
            return await asyncio.to_thread(plan_change, self._image_for(ahead), config, ahead, small)
        async with self._spare_bank:
            self._reserved = False
        held = await self.held() if held is None else held
        if in_use(held):
            self._slots_used = TALLIED_ADDRESSES
        options = next((each.params[1] for each in held if each.table == RULESET and each.params), 0)
        self._switch.punts.bank = int(bool(options & RulesetOption.BANK))
        await self.routing.read(self._switch.punts.bank)
        return await asyncio.to_thread(plan_takeover, held, config, await self._switch.link.room())

    async def carry_out(
        self,
        plan: Plan,
        progress: Progress = silent,
        in_force: Callable[[], None] | None = None,
        before: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """One write puts both the rules and their network in force, between `before` and `in_force`."""
        self._image = None
        meter = _Meter(progress, "written", sum(size_of(each) for step in plan.steps for each in step))

        async def write(step: Sequence[Update]) -> None:
            if step:
                await self._write([_in_bank(each, bank) for each in step], meter)
                # After the last step too: when a change returns, no packet is still under the old rules.
                await self._switch.polls.fence()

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

    async def _write(self, updates: Sequence[Update], meter: _Meter) -> None:
        await self._switch.link.write(updates, meter)
        count = sum(map(size_of, updates))
        meter.done += count
        self.written += count

    # A large change

    def _image_for(self, large: object) -> Image:
        if self._image is None or (large and not self._reserved):
            raise WriteError("the switch refused a write of another change meanwhile; try again")
        return self._image

    def reserve(self, dry: bool) -> Image:
        """With the lock. Unless it is `dry`, `write_ahead` follows, and in any case `clear`."""
        assert self._image is not None
        if not dry:
            self._image, self._reserved, self._begun = plans.reserve(self._image), True, False
        return self._image

    async def write_ahead(self, ahead: Ahead, progress: Progress) -> None:
        meter = _Meter(progress, "written", sum(map(size_of, ahead.updates)) + ahead.prefixes)
        self._begun = True
        await self._write_spare_bank(ahead.updates, meter)
        await self._in_shares(ahead.share, meter)

    async def clear(self, plan: Plan | None, progress: Progress) -> None:
        """Remove what a large change has left or, without a plan, give it up. It may leave us out of step."""
        try:
            if plan is None:
                async with self.lock:
                    if self._reserved and self._image is not None:
                        self._image = None if self._begun else plans.release(self._image)
            if self._reserved and (plan or self._image):
                meter = _Meter(progress, "removed", plan.left if plan else 0)
                await self._write_spare_bank(plan.leftovers if plan else (), meter)
                await self._in_shares(plans.sweep, meter)
        except WriteError:
            async with self.lock:
                self._image = None
        finally:
            self._reserved = False

    async def _write_spare_bank(self, updates: Sequence[Update], meter: _Meter) -> None:
        async with self._spare_bank:
            if self._reserved:
                await self._write(updates, meter)

    async def _in_shares(self, next_share: _Share, meter: _Meter) -> None:
        while True:
            async with self.lock:
                began = time.monotonic()
                if (share := next_share(self._image_for(True), self._share)) is None:
                    return
                self._image = None
                await self._write(share[1], meter)
                self._image = share[0]
                if (count := sum(map(size_of, share[1]))) > self._share // 2:
                    fitting = int(count * _SHARE_SECONDS / max(time.monotonic() - began, 1e-6))
                    self._share = max(_SHARES[0], min(fitting, 2 * self._share, _SHARES[1]))

    async def relabel(self) -> None:
        """In a large change's turn: bring up to date the lines that the entries of unchanged rules name."""
        if (image := self._image) is None or image.configuration.anchors is self._labelled:
            return
        for each in image.classifiers.values():
            updates = await asyncio.to_thread(each.base.relabel, image.configuration.by_id)
            async with self._spare_bank:
                if self._image is not None and self._image.classifiers[each.base.direction].base is each.base:
                    await self._write(updates, _Meter(silent, "", 0))
        self._labelled = image.configuration.anchors


def _in_bank(update: Update, bank: int) -> Update:
    change, entry = update
    if not isinstance(entry, Entry) or entry.table != RULESET:
        return update
    version, options = entry.params
    return change, entry._replace(
        params=(version, options & ~RulesetOption.BANK.value | bank * RulesetOption.BANK.value)
    )
