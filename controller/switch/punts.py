"""Packets that the switch sends to the controller, and their ways out: back, onto a port, or dropped."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator

from p4pf.controller import wire
from p4pf.controller.errors import LinkError
from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.link import Link
from p4pf.controller.switch.punt_queue import CAPACITY, PuntQueue
from p4pf.controller.wire import Decision, Marks, Punt
from p4pf.p4src.generated.layout import IFACE_NONE, Crossing, Inject, Kind, Reason

log = logging.getLogger(__name__)

TURN = 16  # punts of one kind in a row

Handler = Callable[[Punt], Awaitable[None] | None]


class Punts:
    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self.queues = {kind.value: PuntQueue(capacity) for kind, capacity in CAPACITY.items()}
        self.want_credit = asyncio.Event()
        self.dropped: Counter[Reason] = Counter()
        self.on_drop: Callable[[Reason, int], None] | None = None
        self.bank = 0  # of the network that the controller works with
        self._bank_settled = asyncio.Event()
        self._bank_settled.set()

    def inject(
        self,
        frame: bytes,
        iface: int,
        flags: Inject = Inject(0),  # noqa: B008
        fragment_size: int = 0,
        decision: Decision | None = None,
        bank: int | None = None,
        crossing: Crossing = Crossing(),  # noqa: B008
    ) -> None:
        """Run a frame through the pipeline as if it had arrived on `iface`, whatever its MAC addresses.

        The pipeline drops it if another network than that of `bank` is in force by then.
        """
        bank = self.bank if bank is None else bank
        self._link.send(wire.inject_header(iface, flags, bank, fragment_size, crossing, decision) + frame)

    def send_back(
        self,
        punt: Punt,
        frame: bytes,
        flags: Inject = Inject(0),  # noqa: B008
        decision: Decision | None = None,
        member: int = IFACE_NONE,
    ) -> None:
        """As `inject`, in the place of a punt. It is to leave a bridge by `member`."""
        crossing = punt.crossing._replace(way=member) if member else punt.crossing
        self.inject(frame, punt.in_iface, flags, punt.fragment_size, decision, punt.bank, crossing)

    @contextlib.contextmanager
    def changing_bank(self) -> Iterator[None]:
        """Punts but ARP and NDP wait until the block ends, and both ends have the same network again."""
        self._bank_settled.clear()
        try:
            yield
        finally:
            self._bank_settled.set()

    def transmit(self, frame: bytes, port: int, iface: int = IFACE_NONE, marks: Marks = Marks()) -> None:  # noqa: B008
        """Put a frame on a port as it is, unless the `ether` rules of `iface` block it."""
        self._link.send(wire.transmit_header(port, iface, marks) + frame)

    async def serve(self, kind: Kind, handler: Handler) -> None:
        """Hand each punt of one kind to `handler`, in order, for as long as the link lives."""
        queue = self.queues[kind]
        while True:
            await queue.filled.wait()
            for _ in range(TURN):
                if (payload := queue.take()) is None:
                    break
                await self._handle(payload, handler)
            if queue.wants_credit:
                self.want_credit.set()
            await asyncio.sleep(0)  # let the other kinds, and p4pfctl, have a turn

    async def _handle(self, payload: bytes, handler: Handler) -> None:
        punt = Punt.parse(payload)
        self._clock.advance(punt.now)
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

    def count_drop(self, reason: Reason, packets: int = 1) -> None:
        """Count packets that the controller dropped."""
        self.dropped[reason] += packets
        if self.on_drop is not None and packets:
            self.on_drop(reason, packets)
