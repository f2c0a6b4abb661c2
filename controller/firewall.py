"""A firewall on one switch, for as long as one connection to it lasts."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import replace
from typing import Any

from p4pf.common import ports
from p4pf.controller import fairness
from p4pf.controller.early.loop import EarlyAccept
from p4pf.controller.errors import first_cause
from p4pf.controller.failover.pair import Pair
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.services import NetServices
from p4pf.controller.queues import Queues
from p4pf.controller.rulesets import follower, upkeep
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.settings import Settings
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.slowpath import SlowPath
from p4pf.controller.state.table import StateTable
from p4pf.controller.state.welcome import welcome
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.link import Link

GREETING_SECONDS = 10.0

Spawn = Callable[[Coroutine[Any, Any, None]], None]


class Firewall:
    def __init__(
        self,
        switch: Datapath,
        manager: RuleManager,
        settings: Settings,
        logbook: Logbook,
        allocator: Allocator,
    ) -> None:
        self.switch = switch
        self.manager = manager
        self.rules = rules = manager.active
        self.states = StateTable(switch, rules, allocator)
        self.queues = Queues(switch.link, rules)
        self.net = NetServices(
            switch, rules, manager.writer.routing, settings.net, logbook, manager.host, self.queues.class_of
        )
        self.slow_path = SlowPath(switch, rules, self.net, self.states)
        self.early = EarlyAccept(switch, rules, settings.early) if settings.early else None
        self.pair = Pair(switch, rules, self.states, settings.pair) if settings.pair else None

    def status(self) -> dict[str, Any]:
        """What `p4pfctl -s info` shows of the journal, and of the parts that may be off."""
        parts = {"early_accept": self.early, "failover": self.pair}
        return self.manager.status() | {
            name: part.status() for name, part in parts.items() if part is not None
        }

    async def _has_taken_part(self) -> bool:
        """Whether this firewall of a pair was active, or has its peer's sessions, from before a restart."""
        if self.manager.live.leads or self.switch.polls.status.states:
            return True
        return bool(await self.switch.link.read_entries("interfaces"))

    async def _note_role(self, leads: bool) -> None:
        if self.manager.live.leads != leads:
            await self.manager.change(lambda live: replace(live, leads=leads))

    async def start(self, spawn: Spawn, *, adopt: bool, wait_for_peer: bool) -> None:
        await self.states.start(adopt=adopt)
        await fairness.start(self.switch, self.rules)
        await self.queues.start()
        self.manager.notes += [*self.queues.disciplines(), *self.queues.warnings()]
        await self.slow_path.start()
        for work in (
            self.switch.polls.run(),
            upkeep.run(self.manager),
            follower.run(self.manager),
            self.states.run(),
            self.slow_path.run(),
        ):
            spawn(work)
        if (host := self.manager.host) and not self.manager.writer.routing.attached:
            await welcome(host, self.rules, self.states, self.switch.clock)
        if self.pair is not None and host:
            await self._activate(spawn, None)
            spawn(self.pair.take_turns())
            return
        if self.pair is not None and wait_for_peer:
            wait_for_peer = not await self._has_taken_part()
        if self.pair is not None and (wait_for_peer or await self.pair.peer_is_active()):
            await self.net.withdraw()
            await ports.unmute(self.switch.link.address)
            await self._note_role(leads=False)
            spawn(self._stand_by(spawn, self.pair, wait_for_peer))
        else:
            await ports.unmute(self.switch.link.address)
            await self._activate(spawn, self.pair)

    async def _stand_by(self, spawn: Spawn, pair: Pair, wait_for_peer: bool) -> None:
        await pair.stand_by(until_seen=wait_for_peer)
        await self._activate(spawn, pair)

    async def _activate(self, spawn: Spawn, pair: Pair | None) -> None:
        if self.early is not None:
            await self.early.start()
            spawn(self.early.run())
        self.switch.settings.accepting = True
        await self.net.start()
        spawn(self.net.run())
        if pair is not None:
            listening = asyncio.Event()
            spawn(pair.lead(listening, self.net.announce))
            await listening.wait()
        await self._note_role(leads=pair is not None)
        await self.switch.polls.fence()


@contextlib.asynccontextmanager
async def running(
    link: Link,
    settings: Settings,
    logbook: Logbook,
    allocator: Allocator,
    previous: RuleManager | None = None,
) -> AsyncIterator[Firewall]:
    """Program the switch, or take up what it holds, and serve it until the block ends or the link fails.

    `previous` has the rules that were live on an earlier connection. If another controller has written the
    journal since, that counts instead.
    """
    link.pipeline.check()
    programmed = await link.find_pipeline()
    if not programmed:
        await link.set_pipeline()
    switch = Datapath(link)
    firewall: Firewall | None = None
    tasks: list[asyncio.Task[None]] = []

    async def used_ids() -> set[int]:
        return set() if firewall is None else await firewall.states.rule_ids()

    async def used_tags() -> set[int]:
        return set() if firewall is None else await firewall.states.tags()

    def spawn(work: Coroutine[Any, Any, None]) -> None:
        tasks.append(group.create_task(work))

    with first_cause():
        async with asyncio.TaskGroup() as group:
            spawn(switch.run())
            await switch.greet(GREETING_SECONDS)
            manager = await RuleManager.start(
                switch,
                settings.startup,
                used_ids=used_ids,
                used_tags=used_tags,
                veto=settings.veto,
                previous=previous,
            )
            firewall = Firewall(switch, manager, settings, logbook, allocator)
            await firewall.start(spawn, adopt=programmed, wait_for_peer=settings.standby and previous is None)
            yield firewall
            for task in tasks:
                task.cancel()
