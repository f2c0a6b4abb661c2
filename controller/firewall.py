"""A firewall on one switch, for as long as one connection to it lasts."""

from __future__ import annotations

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from p4pf.controller import fairness
from p4pf.controller.early.loop import EarlyAccept
from p4pf.controller.errors import first_cause
from p4pf.controller.failover.pair import Pair
from p4pf.controller.link import Link
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.services import NetServices
from p4pf.controller.rulesets import RuleManager
from p4pf.controller.settings import Settings
from p4pf.controller.state.slowpath import SlowPath
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch import Switch

GREETING_SECONDS = 10.0

Spawn = Callable[[Coroutine[Any, Any, None]], None]


class Firewall:
    def __init__(
        self, switch: Switch, rules: RuleManager, settings: Settings, logbook: Logbook, entropy: random.Random
    ) -> None:
        self.switch = switch
        self.rules = rules
        self.states = StateTable(switch, rules, entropy)
        self.net = NetServices(switch, rules, settings.net, logbook)
        self.slow_path = SlowPath(switch, rules, self.net, self.states, entropy)
        self.early = EarlyAccept(switch, rules, settings.early) if settings.early else None
        self.pair = Pair(switch, rules, self.states, settings.pair) if settings.pair else None

    def status(self) -> dict[str, Any]:
        """What `p4pfctl -s info` shows of the parts that may be off."""
        parts = {"early_accept": self.early, "failover": self.pair}
        return {name: part.status() for name, part in parts.items() if part is not None}

    async def start(self, spawn: Spawn, *, adopt: bool, wait_for_peer: bool) -> None:
        await self.states.start(adopt=adopt)
        await fairness.start(self.switch, self.rules)
        await self.slow_path.start()
        for work in (self.switch.run_polls(), self.rules.run(), self.states.run(), self.slow_path.run()):
            spawn(work)
        if self.pair is not None and (wait_for_peer or await self.pair.peer_is_active()):
            await self.net.withdraw()
            spawn(self._stand_by(spawn, self.pair, wait_for_peer))
        else:
            await self._activate(spawn)

    async def _stand_by(self, spawn: Spawn, pair: Pair, wait_for_peer: bool) -> None:
        await pair.stand_by(until_seen=wait_for_peer)
        await self._activate(spawn)

    async def _activate(self, spawn: Spawn) -> None:
        if self.early is not None:
            await self.early.start()
            spawn(self.early.run())
        self.switch.accepting = True
        await self.net.start()
        spawn(self.net.run())
        if self.pair is not None:
            listening = asyncio.Event()
            spawn(self.pair.lead(listening, self.net.announce))
            await listening.wait()
        await self.switch.fence()


@contextlib.asynccontextmanager
async def running(
    link: Link,
    settings: Settings,
    logbook: Logbook,
    entropy: random.Random,
    previous: RuleManager | None = None,
    *,
    superseded: bool = False,
) -> AsyncIterator[Firewall]:
    """Program the switch, or take up what it holds, and serve it until the block ends or the link fails.

    `previous` has the rules that were live on an earlier connection. If it was `superseded` by another
    controller since, that one's journal counts instead, unless the switch was wiped.
    """
    programmed = await link.find_pipeline()
    if not programmed:
        await link.set_pipeline()
    switch = Switch(link)
    firewall: Firewall | None = None
    tasks: list[asyncio.Task[None]] = []

    async def used_ids() -> set[int]:
        return set() if firewall is None else await firewall.states.rule_ids()

    def spawn(work: Coroutine[Any, Any, None]) -> None:
        tasks.append(group.create_task(work))

    with first_cause():
        async with asyncio.TaskGroup() as group:
            spawn(switch.run())
            await switch.greet(GREETING_SECONDS)
            kept = None if superseded and programmed else previous
            rules = await RuleManager.start(switch, settings.startup, used_ids=used_ids, previous=kept)
            firewall = Firewall(switch, rules, settings, logbook, entropy)
            await firewall.start(spawn, adopt=programmed, wait_for_peer=settings.standby and previous is None)
            yield firewall
            for task in tasks:
                task.cancel()
