"""The running pipeline as the controller sees it: the parts that share one link."""

from __future__ import annotations

import asyncio

from p4pf.controller.errors import FrozenError
from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.commands import Commands
from p4pf.controller.switch.link import Link
from p4pf.controller.switch.polls import PipelineSettings, Polls
from p4pf.controller.switch.punts import Punts
from p4pf.controller.switch.statistics import Statistics
from p4pf.p4src.generated.layout import CPU_PORT, Op


class Datapath:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.clock = Clock()
        self.settings = PipelineSettings()
        self.commands = Commands(link, self.clock)
        self.punts = Punts(link, self.clock)
        self.polls = Polls(self.commands, self.punts, self.clock, self.settings)
        self.statistics = Statistics(link, self.punts, self.polls)

    async def run(self) -> None:
        """Move packets and repeat lost commands until the link fails."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self.link.run(self._receive))
            group.create_task(self.commands.run())

    def _receive(self, payload: bytes) -> None:
        self.commands.heard += 1
        if payload[0] == Op.ANSWER:
            self.commands.answered(payload)
        else:
            self.punts.queues[payload[0]].put(payload)

    async def greet(self, timeout: float) -> None:
        """Check that commands are answered, changing nothing on the switch."""
        try:
            async with asyncio.timeout(timeout):
                await self.commands.send(Op.READ)
        except TimeoutError:
            raise FrozenError(
                f"switch at {self.link.address} answers no packet-out: start it with --cpu-port {CPU_PORT}"
            ) from None
        await self.statistics.start()
