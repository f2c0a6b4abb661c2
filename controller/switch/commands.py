"""Commands to the pipeline, which travel as packet-outs and come back with their answers."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from p4pf.controller import wire
from p4pf.controller.errors import FrozenError
from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.link import Link
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import BUNDLE, Command, Op, Status

# BMv2's egress queues hold 64 packets and drop silently, so few messages fly at once and all are repeated.
MOST_FLYING = 16
OUTSTANDING = MOST_FLYING * BUNDLE  # commands
# With this many messages under way, commands wait for company: a message costs far more than a command.
EAGER = 2
REPEAT_AFTER = 0.1
GIVE_UP_AFTER = 30.0


class _Command(NamedTuple):
    serial: int
    payload: bytes
    answer: asyncio.Future[Answer]


@dataclass(slots=True)
class _Message:
    commands: list[_Command]
    payload: bytes
    first_sent: float
    last_sent: float


class Commands:
    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._waiting: deque[_Command] = deque()
        self._flying: dict[int, _Message] = {}  # by the serial of the first command
        self._serial = 0
        self.heard = 0  # packet-ins of any kind
        self._answered_up_to = 0.0  # when the latest command that has been answered was sent

    @property
    def backlog(self) -> int:
        """Commands that wait for their turn."""
        return len(self._waiting)

    def send(
        self,
        op: Op,
        slot: int = 0,
        generation: int = 0,
        body: int = 0,
        *,
        urgent: bool = False,
        overdue: int = 0,
        then: Callable[[Answer], None] | None = None,
    ) -> asyncio.Future[Answer]:
        """Commands are repeated until answered. An urgent one passes those that wait for their turn."""
        self._serial = serial = (self._serial + 1) & 0xFFFFFFFF
        payload = wire.order(Command(op, Status.DONE, serial, slot, generation, overdue), body)
        command = _Command(serial, payload, asyncio.get_running_loop().create_future())
        if then is not None:
            command.answer.add_done_callback(lambda done: None if done.cancelled() else then(done.result()))
        if urgent or op is Op.POLL:
            self._launch([command])
        else:
            self._waiting.append(command)
            self._launch_waiting()
        return command.answer

    async def each(
        self, op: Op, slots: Iterable[int], take: Callable[[Answer], None] | None = None
    ) -> AsyncIterator[Answer]:
        """One command for each slot, a few at a time, so that others can get in between.

        A lost message holds back the answers after it, and they grow stale. `take` gets each as it arrives.
        """
        window: deque[asyncio.Future[Answer]] = deque()
        for slot in slots:
            window.append(self.send(op, slot, then=take))
            if len(window) >= OUTSTANDING:
                yield await window.popleft()
        while window:
            yield await window.popleft()
        await asyncio.sleep(0)  # a future that is done resumes us at once, ahead of its own callback

    def _launch_waiting(self) -> None:
        waiting = self._waiting
        while waiting and len(self._flying) < (MOST_FLYING if len(waiting) >= BUNDLE else EAGER):
            self._launch([waiting.popleft() for _ in range(min(len(waiting), BUNDLE))])

    def _launch(self, commands: list[_Command]) -> None:
        payload, now = wire.bundle([each.payload for each in commands]), time.monotonic()
        self._flying[commands[0].serial] = _Message(commands, payload, now, now)
        self._link.send(payload)

    def answered(self, payload: bytes) -> None:
        first = Answer.parse(payload)
        message = self._flying.pop(first.serial, None)
        if message is None:
            return
        self._clock.advance(first.now)
        self._answered_up_to = max(self._answered_up_to, message.first_sent)
        for place, command in enumerate(message.commands):
            if not command.answer.done():
                answer = Answer.parse(payload, place) if place else first
                repeated = message.last_sent != message.first_sent
                command.answer.set_result(answer._replace(repeated=True) if repeated else answer)
        self._launch_waiting()

    async def run(self) -> None:
        """Repeat a command if a later one was answered, since the stream keeps order, or if nothing comes."""
        silent_checks = 0
        while True:
            heard = self.heard
            await asyncio.sleep(REPEAT_AFTER)
            # Counted in checks, since time that this process spends frozen is no silence of the switch's.
            silent_checks = silent_checks + 1 if self._flying and heard == self.heard else 0
            if silent_checks * REPEAT_AFTER > GIVE_UP_AFTER:
                raise FrozenError(f"switch at {self._link.address} has stopped answering")
            now = time.monotonic()
            lost_before = now - REPEAT_AFTER if silent_checks else self._answered_up_to
            for message in self._flying.values():
                if message.last_sent < lost_before:
                    message.last_sent = now
                    self._link.send(message.payload)
