"""The running pipeline as the controller sees it: commands, punts and their credit, a clock, drop counts."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from p4pf.compiler.network import CPU_PORT
from p4pf.controller import wire
from p4pf.controller.errors import FrozenError, LinkError
from p4pf.controller.switch.link import Link
from p4pf.controller.switch.punt_queue import CAPACITY, PuntQueue
from p4pf.controller.wire import Answer, Decision, Inject, Kind, Op, Poll, Punt, Reason

log = logging.getLogger(__name__)

# BMv2's egress queues hold 64 packets and drop silently, so few messages fly at once and all are repeated.
MOST_FLYING = 16
OUTSTANDING = MOST_FLYING * wire.BUNDLE  # commands
# With this many messages under way, commands wait for company: a message costs far more than a command.
EAGER = 2
REPEAT_AFTER = 0.1
GIVE_UP_AFTER = 30.0
POLL_INTERVAL = 0.05
SLOW_POLL = 0.05
TURN = 16  # punts of one kind in a row

Handler = Callable[[Punt], Awaitable[None] | None]


class PuntCount(NamedTuple):
    sent: int
    refused: int  # for want of credit
    lost: int  # of those sent, in the switch's own queue or in ours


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


class Datapath:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.now = 0  # microseconds on the switch's clock, at most one poll old. All timeouts run on it.
        self.status = Poll()  # as the last poll answered
        # The next poll carries these to the switch.
        self.state_limit: int | None = None  # None leaves them all as the switch has them
        self.urgent_reserve = 0  # states of the limit that only urgent sessions may take
        self.early_accept = 0.0
        self.syncookies = False
        self.notices_read = 0
        self.on_drop: Callable[[Reason, int], None] | None = None  # told of the controller's own drops
        self.accepting = False  # whether punts get credit
        self.bank = 0  # of the network that the controller works with
        self._bank_settled = asyncio.Event()
        self._bank_settled.set()
        self._queues = {kind.value: PuntQueue(capacity) for kind, capacity in CAPACITY.items()}
        self._waiting: deque[_Command] = deque()
        self._flying: dict[int, _Message] = {}  # by the serial of the first command
        self._serial = 0
        self._heard = 0  # packet-ins
        self._answered_up_to = 0.0  # when the latest command that has been answered was sent
        self._polling = asyncio.Lock()
        self._polls_sent = self._polls_answered = 0
        self._poll_due = asyncio.Event()
        self._polled = asyncio.Event()
        self._drops: Counter[Reason] = Counter()

    @property
    def seconds(self) -> float:
        return self.now / 1e6

    @property
    def backlog(self) -> int:
        """Commands that wait for their turn."""
        return len(self._waiting)

    async def run(self) -> None:
        """Move packets and repeat lost commands until the link fails."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self.link.run_sender())
            group.create_task(self.link.run_receiver(self._receive))
            group.create_task(self._repeat())

    # Packets

    def inject(
        self,
        frame: bytes,
        iface: int,
        flags: Inject = Inject(0),  # noqa: B008
        fragment_size: int = 0,
        decision: Decision | None = None,
        bank: int | None = None,
    ) -> None:
        """Run a frame through the pipeline as if it had arrived on `iface`, whatever its MAC addresses.

        The pipeline drops it if another network than that of `bank` is in force by then.
        """
        bits = flags.value | (self.bank if bank is None else bank)
        self.link.send(wire.inject_header(iface, bits, fragment_size, decision) + frame)

    @contextlib.contextmanager
    def changing_bank(self) -> Iterator[None]:
        """Punts but ARP and NDP wait until the block ends, and both ends have the same network again."""
        self._bank_settled.clear()
        try:
            yield
        finally:
            self._bank_settled.set()

    def transmit(self, frame: bytes, port: int) -> None:
        """Put a frame on a port as it is."""
        self.link.send(wire.transmit_header(port) + frame)

    def _receive(self, payload: bytes) -> None:
        self._heard += 1
        if payload[0] == wire.ANSWER:
            self._answered(payload)
        else:
            self._queues[payload[0]].put(payload)

    async def serve(self, kind: Kind, handler: Handler) -> None:
        """Hand each punt of one kind to `handler`, in order, for as long as the link lives."""
        queue = self._queues[kind]
        while True:
            await queue.filled.wait()
            for _ in range(TURN):
                if (payload := queue.take()) is None:
                    break
                await self._handle(payload, handler)
            if queue.wants_credit:
                self._poll_due.set()
            await asyncio.sleep(0)  # let the other kinds, and p4pfctl, have a turn

    async def _handle(self, payload: bytes, handler: Handler) -> None:
        punt = Punt.parse(payload)
        self.now = max(self.now, punt.now)
        if punt.kind is not Kind.NEIGHBOR:
            await self._bank_settled.wait()
        if punt.bank != self.bank and punt.kind is not Kind.LOG:
            self.count_drop(Reason.CONGESTION, punt.kind is not Kind.REPLY)
            return
        try:
            if (work := handler(punt)) is not None:
                await work
        except LinkError:
            raise
        except Exception:
            # One packet must not take the firewall down with it.
            log.exception("dropped a packet that could not be handled (%s)", punt.kind.name.lower())
            self.count_drop(Reason.MEMORY)

    # Commands

    def command(
        self,
        op: Op,
        slot: int = 0,
        generation: int = 0,
        body: bytes = b"",
        *,
        urgent: bool = False,
        overdue: int = 0,
    ) -> asyncio.Future[Answer]:
        """Commands are repeated until answered. An urgent one passes those that wait for their turn."""
        self._serial = serial = (self._serial + 1) & 0xFFFFFFFF
        header = wire.command_header(op, serial, slot, generation, overdue)
        payload = header + (body or bytes(wire.RECORD_SIZE))
        command = _Command(serial, payload, asyncio.get_running_loop().create_future())
        if urgent or op is Op.POLL:
            self._launch([command])
        else:
            self._waiting.append(command)
            self._launch_waiting()
        return command.answer

    async def commands(self, op: Op, slots: Iterable[int]) -> AsyncIterator[Answer]:
        """One command for each slot, a few at a time, so that others can get in between."""
        window: deque[asyncio.Future[Answer]] = deque()
        for slot in slots:
            window.append(self.command(op, slot))
            if len(window) >= OUTSTANDING:
                yield await window.popleft()
        while window:
            yield await window.popleft()

    def _launch_waiting(self) -> None:
        waiting = self._waiting
        while waiting and len(self._flying) < (MOST_FLYING if len(waiting) >= wire.BUNDLE else EAGER):
            self._launch([waiting.popleft() for _ in range(min(len(waiting), wire.BUNDLE))])

    def _launch(self, commands: list[_Command]) -> None:
        payload, now = wire.bundle([each.payload for each in commands]), time.monotonic()
        self._flying[commands[0].serial] = _Message(commands, payload, now, now)
        self.link.send(payload)

    def _answered(self, payload: bytes) -> None:
        first = Answer.parse(payload)
        message = self._flying.pop(first.serial, None)
        if message is None:
            return
        self.now = max(self.now, first.now)
        self._answered_up_to = max(self._answered_up_to, message.first_sent)
        for place, command in enumerate(message.commands):
            if not command.answer.done():
                command.answer.set_result(Answer.parse(payload, place) if place else first)
        self._launch_waiting()

    async def _repeat(self) -> None:
        """The stream keeps order: a command is lost if a later one was answered, or nothing more comes."""
        silent_checks = 0
        while True:
            heard = self._heard
            await asyncio.sleep(REPEAT_AFTER)
            # Counted in checks, since time that this process spends frozen is no silence of the switch's.
            silent_checks = silent_checks + 1 if self._flying and heard == self._heard else 0
            if silent_checks * REPEAT_AFTER > GIVE_UP_AFTER:
                raise FrozenError(f"switch at {self.link.address} has stopped answering")
            now = time.monotonic()
            lost_before = now - REPEAT_AFTER if silent_checks else self._answered_up_to
            for message in self._flying.values():
                if message.last_sent < lost_before:
                    message.last_sent = now
                    self.link.send(message.payload)

    # Polls

    async def fence(self) -> None:
        """Return once every packet that entered the pipeline before this call has left ingress."""
        # One poll at a time, or each would grant the same room again. Any that starts after now will do.
        wanted = self._polls_sent + 1
        async with self._polling:
            if self._polls_answered < wanted:
                await self._poll()

    async def _poll(self) -> None:
        self._polls_sent += 1
        clock = asyncio.get_running_loop().time  # a replay stops it, to be repeatable
        start = clock()
        credit = (
            sum(queue.credit() << 16 * kind for kind, queue in self._queues.items()) if self.accepting else 0
        )
        limit = min(self.state_limit or 0, 0xFFFFFFFF)
        limits = limit, limit - self.urgent_reserve, round(self.early_accept * 65536)
        body = Poll(credit, self.state_limit is not None, *limits, self.syncookies, self.notices_read).pack()
        self.status = Poll.parse((await self.command(Op.POLL, body=body)).body)
        self._polls_answered = self._polls_sent
        for queue in self._queues.values():
            queue.adapt(slow=clock() - start > SLOW_POLL)
        self._polled.set()
        self._polled = asyncio.Event()

    async def greet(self, timeout: float) -> None:
        """Check that commands are answered, changing nothing on the switch."""
        try:
            async with asyncio.timeout(timeout):
                await self.command(Op.READ)
        except TimeoutError:
            raise FrozenError(
                f"switch at {self.link.address} answers no packet-out: start it with --cpu-port {CPU_PORT}"
            ) from None
        for kind, count in (await self.link.read_counters("punts")).items():
            if kind % 2 == 0 and kind // 2 in self._queues:
                self._queues[kind // 2].received = count.packets

    async def run_polls(self) -> None:
        while True:
            self._poll_due.clear()
            await self.fence()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL):
                    await self._poll_due.wait()

    async def tick(self) -> None:
        """Wait for the next poll, after which `now` and `status` are fresh."""
        await self._polled.wait()

    # Counts

    def count_drop(self, reason: Reason, packets: int = 1) -> None:
        """Count packets that the controller dropped."""
        self._drops[reason] += packets
        if self.on_drop is not None and packets:
            self.on_drop(reason, packets)

    async def drops(self) -> dict[Reason, int]:
        """Packets dropped by the switch and the controller together."""
        counts = await self.link.read_counters("drops")
        drops = {reason: counts[reason].packets + self._drops[reason] for reason in Reason if reason}
        # A lost log record or reply is not a dropped packet.
        lost = (
            count.lost for kind, count in (await self.punts()).items() if kind not in (Kind.LOG, Kind.REPLY)
        )
        drops[Reason.CONGESTION] += sum(lost)
        return drops

    async def punts(self) -> dict[Kind, PuntCount]:
        counts = await self.link.read_counters("punts")
        queues = {kind: self._queues[kind] for kind in Kind}
        if any(counts[2 * kind].packets > queue.received + queue.missing for kind, queue in queues.items()):
            # A punt that was sent before a poll, and has not come by its answer, never will.
            await self.fence()
            for kind, queue in queues.items():
                queue.missing = max(queue.missing, counts[2 * kind].packets - queue.received)
        return {
            kind: PuntCount(
                counts[2 * kind].packets, counts[2 * kind + 1].packets, queue.missing + queue.evicted
            )
            for kind, queue in queues.items()
        }

    async def zero_counts(self) -> None:
        self._drops.clear()
        for queue in self._queues.values():
            queue.received = queue.missing = queue.evicted = 0
        for counter in ("drops", "punts"):
            # BMv2 takes no wildcard in a write.
            await self.link.zero_counters(counter, await self.link.read_counters(counter))
