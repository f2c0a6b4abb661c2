"""Runs early accept on a switch, and keeps saying so."""

from __future__ import annotations

import logging
from itertools import product
from typing import Any

from p4pf.compiler.entries import Entry
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.early import scope
from p4pf.controller.early.governor import Draws, Governor
from p4pf.controller.early.settings import EarlySettings
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import TrafficCell

log = logging.getLogger(__name__)

PERIOD = 0.5
REPORT_EVERY = 10.0


class EarlyAccept:
    def __init__(self, switch: Datapath, rules: ActiveRules, settings: EarlySettings) -> None:
        self._switch = switch
        self._rules = rules
        self._settings = settings
        self._tables = Mirror(switch.link, *scope.TABLES)
        self._wanted: list[Entry] = []
        self._governor = Governor(settings)
        self._total = Draws()
        self._reported = (-REPORT_EVERY, 0)
        # Before `start`, or a standby would take rules that stop it at the takeover.
        scope.entries(rules.config, settings)

    async def start(self) -> None:
        await self._tables.read()
        await self._follow_rules()
        self._rules.listeners.append(self._follow_rules)
        self._counted = await self._count()
        self._switch.settings.early_accept = self._governor.step(0, Draws())
        between = ", ".join(" and ".join(pair) for pair in self._settings.pairs)
        log.warning("EARLY ACCEPT IS ON between %s: some packets that the rules block will pass", between)

    async def _follow_rules(self) -> None:
        config, bank = self._rules.config, self._switch.punts.bank
        wanted = [*scope.entries(config, self._settings), *scope.routes(config, bank)]
        if wanted != self._wanted:  # most changes are bans, which leave a long exempt table alone
            self._tables.replace(wanted)
            self._wanted = wanted
        await self._tables.flush()

    async def _count(self) -> tuple[float, int, Draws]:
        """The time, the packets that have arrived, and the draws."""
        link = self._switch.link
        ids = [each.id for each in self._rules.network.interfaces]
        inbound = [TrafficCell(own, 0, *rest).pack() for own in ids for rest in product((0, 1), repeat=2)]
        arrived = sum(count.packets for count in (await link.read_counters("traffic", inbound)).values())
        cells = await link.read_counters("early_counts")
        draws = Draws(*(cells[index].packets for index in range(3)))
        return self._switch.clock.seconds, arrived + draws.accepted, draws

    async def run(self) -> None:
        while True:
            await self._switch.clock.tick()
            if self._switch.clock.seconds - self._counted[0] >= PERIOD:
                await self._step()

    async def _step(self) -> None:
        (then, arrived_then, drawn_then), self._counted = self._counted, await self._count()
        now, arrived, drawn = self._counted
        draws = Draws(*(new - old for new, old in zip(drawn, drawn_then, strict=True)))
        self._total = Draws(*(total + new for total, new in zip(self._total, draws, strict=True)))
        self._switch.settings.early_accept = self._governor.step(
            max(0, arrived - arrived_then) / (now - then), draws
        )
        if self._total.accepted != self._reported[1] and now - self._reported[0] >= REPORT_EVERY:
            self._reported = now, self._total.accepted
            log.warning(
                "early accept: probability %.2f, %d packets skipped the rules, about %d of them violations",
                self._governor.probability,
                self._total.accepted,
                round(self._governor.missed),
            )

    def status(self) -> dict[str, Any]:
        return {
            "probability": round(self._governor.probability, 4),
            "load": round(self._governor.load, 3),
            "accepted": self._total.accepted,
            "checked": self._total.passed + self._total.blocked,
            "blocked": self._total.blocked,
            "estimated_missed": round(self._governor.missed),
        }
