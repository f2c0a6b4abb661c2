"""Commands to the pipeline, which travel as packet-outs and come back with their answers."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass

from p4pf.controller import wire
from p4pf.controller.errors import FrozenError
from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.link import Link
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import CELLS_BYTES, Command, Op, Status

# BMv2's egress queues hold 64 packets and drop silently, so few messages fly at once and all are repeated.
MOST_FLYING = 16
REPEAT_AFTER = 0.1
GIVE_UP_AFTER = 30.0
WHOLE_COUNT = (1 << 64) - 1
_COUNTS = CELLS_BYTES // 8


@dataclass(slots=True)
class _Command:
    serial: int
    payload: bytes
    answer: asyncio.Future[Answer]
    first_sent: float = 0.0
    last_sent: float = 0.0


class Commands:
    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._waiting: deque[_Command] = deque()
        self._flying: dict[int, _Command] = {}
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
        iface: int = 0,
        maxes: tuple[int, int] = (0, 0),
        then: Callable[[Answer], None] | None = None,
    ) -> asyncio.Future[Answer]:
        """Commands are repeated until answered. An urgent one passes those that wait for their turn."""
        self._serial = serial = (self._serial + 1) & 0xFFFFFFFF
        payload = wire.order(Command(op, Status.DONE, serial, slot, generation, iface, *maxes), body)
        command = _Command(serial, payload, asyncio.get_running_loop().create_future())
        if then is not None:
            command.answer.add_done_callback(lambda done: None if done.cancelled() else then(done.result()))
        if urgent or op is Op.POLL or len(self._flying) < MOST_FLYING:
            self._launch(command)
        else:
            self._waiting.append(command)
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
            if len(window) >= MOST_FLYING:
                yield await window.popleft()
        while window:
            yield await window.popleft()
        await asyncio.sleep(0)  # a future that is done resumes us at once, ahead of its own callback

    def _launch(self, command: _Command) -> None:
        command.first_sent = command.last_sent = time.monotonic()
        self._flying[command.serial] = command
        self._link.send(command.payload)

    def answered(self, payload: bytes) -> None:
        answer = Answer.parse(payload)
        command = self._flying.pop(answer.serial, None)
        if command is None:
            return
        self._clock.advance(answer.now)
        self._answered_up_to = max(self._answered_up_to, command.first_sent)
        if not command.answer.done():
            repeated = command.last_sent != command.first_sent
            command.answer.set_result(answer._replace(repeated=True) if repeated else answer)
        while self._waiting and len(self._flying) < MOST_FLYING:
            self._launch(self._waiting.popleft())

    async def counts(self, op: Op, places: Iterable[int], clear: int = 0) -> dict[int, int]:
        """Reads numbers of 64 bits from a register, and clears the bits `clear` of each."""
        wanted: dict[int, list[int]] = {}
        for place in places:
            wanted.setdefault(place // _COUNTS, []).append(place)
        found, cells = {}, list(wanted.items())
        for start in range(0, len(cells), MOST_FLYING):
            batch = cells[start : start + MOST_FLYING]
            masks = (sum(clear << place % _COUNTS * 64 for place in set(own)) for _, own in batch)
            asked = [self.send(op, cell, body=mask) for (cell, _), mask in zip(batch, masks, strict=True)]
            for (_, own), answer in zip(batch, await asyncio.gather(*asked), strict=True):
                body = answer.body
                found.update({place: body >> place % _COUNTS * 64 & WHOLE_COUNT for place in own})
        return found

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
            for command in self._flying.values():
                if command.last_sent < lost_before:
                    command.last_sent = now
                    self._link.send(command.payload)
