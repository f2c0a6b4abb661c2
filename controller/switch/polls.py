"""Polls, which carry settings and punt credit to the switch, and bring back its time and status."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from dataclasses import dataclass

from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.commands import Commands
from p4pf.controller.switch.punts import Punts
from p4pf.p4src.generated.layout import Op, Poll

POLL_INTERVAL = 0.05
SLOW_POLL = 0.05


def adaptive_slope(start: int, end: int) -> int:
    return -((-1 << 32) // (end - start)) if 0 < start < end else 0


@dataclass(slots=True)
class PipelineSettings:
    """They take effect with the next poll."""

    state_limit: int | None = None  # None leaves them all as the switch has them
    urgent_reserve: int = 0  # states of the limit that only urgent sessions may take
    early_accept: float = 0.0
    syncookies: bool = False
    adaptive: tuple[int, int] = (0, 0)  # the states at which timeouts start to shrink, and are gone
    copies_seen: int = 0  # from when copied sessions that no packet has used count as idle
    ask: bool = False  # leave every port and offset to the controller
    draw_key: int = 0
    hash_key: int = 0
    accepting: bool = False  # whether punts get credit

    def as_poll(self, credit: int, secret: int) -> Poll:
        limit = min(self.state_limit or 0, 0xFFFFFFFF)
        return Poll(
            credit=credit * self.accepting,
            secret=secret,
            settled=self.state_limit is not None,
            state_limit=limit,
            ordinary_limit=max(0, limit - self.urgent_reserve),
            adaptive_start=min(self.adaptive[0], 0xFFFFFFFF),
            adaptive_slope=adaptive_slope(*self.adaptive),
            copies_seen=self.copies_seen,
            ask=self.ask,
            draw_key=self.draw_key,
            hash_key=self.hash_key,
            early_accept=round(self.early_accept * 65536),
            syncookies=self.syncookies,
        )


class Polls:
    def __init__(self, commands: Commands, punts: Punts, clock: Clock, settings: PipelineSettings) -> None:
        self._commands = commands
        self._punts = punts
        self._clock = clock
        self._settings = settings
        self.status = Poll()  # as the last one answered
        self._secret = secrets.randbits(320) | 1  # the multiplier of the index's hash
        self._polling = asyncio.Lock()
        self._sent = self._answered = 0

    async def fence(self) -> None:
        """Return once every packet that entered the pipeline before this call has left ingress."""
        # One poll at a time, or each would grant the same room again. Any that starts after now will do.
        wanted = self._sent + 1
        async with self._polling:
            if self._answered < wanted:
                await self._poll()

    async def _poll(self) -> None:
        self._sent += 1
        timer = asyncio.get_running_loop().time  # a replay stops it, to be repeatable
        start, queues = timer(), self._punts.queues
        credit = sum(queue.credit() << 16 * kind for kind, queue in queues.items())
        poll = self._settings.as_poll(credit, self._secret)
        self.status = Poll.unpack((await self._commands.send(Op.POLL, body=poll.pack())).body)
        self._answered = self._sent
        for queue in queues.values():
            queue.adapt(slow=timer() - start > SLOW_POLL)
        self._clock.note_poll()

    async def run(self) -> None:
        while True:
            self._punts.want_credit.clear()
            await self.fence()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL):
                    await self._punts.want_credit.wait()
