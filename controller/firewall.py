"""A firewall on one switch, for as long as one connection to it lasts."""

from __future__ import annotations

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator
from dataclasses import dataclass

from p4pf.controller.errors import first_cause
from p4pf.controller.link import Link
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.services import NetServices
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets import RuleManager, Startup
from p4pf.controller.state.slowpath import SlowPath
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch import Switch

GREETING_SECONDS = 10.0


@dataclass(frozen=True)
class Firewall:
    switch: Switch
    rules: RuleManager
    states: StateTable
    net: NetServices


@contextlib.asynccontextmanager
async def running(
    link: Link,
    startup: Startup,
    net_settings: NetSettings,
    logbook: Logbook,
    entropy: random.Random,
    previous: RuleManager | None = None,
) -> AsyncIterator[Firewall]:
    """Program the switch, or take up what it holds, and serve it until the block ends or the link fails.

    `previous` has the rules that were live on an earlier connection.
    """
    programmed = await link.find_pipeline()
    if not programmed:
        await link.set_pipeline()
    switch = Switch(link)
    states: StateTable | None = None

    async def used_ids() -> set[int]:
        return set() if states is None else await states.rule_ids()

    with first_cause():
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(switch.run())]
            await switch.greet(GREETING_SECONDS)
            rules = await RuleManager.start(switch, startup, used_ids=used_ids, previous=previous)
            states = StateTable(switch, rules, entropy)
            await states.start(adopt=programmed)
            net = NetServices(switch, rules, net_settings, logbook)
            slow_path = SlowPath(switch, rules, net, states, entropy)
            await slow_path.start()
            switch.accepting = True
            await net.start()
            await switch.fence()
            work = (switch.run_polls(), rules.run(), states.run(), net.run(), slow_path.run())
            tasks += map(group.create_task, work)
            yield Firewall(switch, rules, states, net)
            for task in tasks:
                task.cancel()
