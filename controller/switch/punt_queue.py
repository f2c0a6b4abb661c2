"""The punts of one kind that wait for the controller, and the credit that the switch gets for more."""

from __future__ import annotations

import asyncio
from collections import OrderedDict, deque
from collections.abc import Sequence

from p4pf.controller.ethernet import ETHER_IPV4, ETHER_IPV6, link_header
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import PUNT_HEADER_BYTES, RESERVED_CREDIT, Kind

# What each kind may have queued, in units of one packet plus one for each 256 bytes.
# The switch punts only against credit that a poll has granted. So a controller that stops polling stops
# the punts, long before they could fill a socket and stall BMv2.
CAPACITY = {
    Kind.URGENT: 256,
    Kind.NEIGHBOR: 256,
    Kind.HANDSHAKE: 256,
    Kind.TRANSMIT: 1024,
    Kind.RELATED: 256,
    Kind.EVALUATE: 1024,
    Kind.LOCAL: 512,
    Kind.FRAGMENT: 1024,
    Kind.REPLY: 256,
    Kind.COOKIE: 256,
    Kind.LOG: 512,
}
LEAST_WINDOW = 64
_SOURCE = {ETHER_IPV4: slice(12, 16), ETHER_IPV6: slice(8, 24)}


def _cost(payload: bytes) -> int:
    return 1 + (len(payload) >> 8)


def _sender(payload: bytes) -> tuple[bytes, ...]:
    """Its interface, the station on that link, and its source address if it has one."""
    frame = payload[PUNT_HEADER_BYTES : PUNT_HEADER_BYTES + 42]
    ether_type, _, start = link_header(frame)
    return (
        bytes([Punt.parse(payload).in_iface]),
        frame[6:12],
        frame[start:][_SOURCE.get(ether_type, slice(0))],
    )


class _Turns:
    """A queue whose senders take turns, as do the senders behind each of them."""

    __slots__ = ("_own", "_senders", "size")

    def __init__(self) -> None:
        self.size = 0
        self._senders: OrderedDict[bytes, _Turns] = OrderedDict()  # next turn first
        self._own: deque[bytes] = deque()

    def put(self, sender: Sequence[bytes], payload: bytes) -> None:
        self.size += 1
        if not sender:
            self._own.append(payload)
            return
        if sender[0] not in self._senders:
            self._senders[sender[0]] = _Turns()
        self._senders[sender[0]].put(sender[1:], payload)

    def take(self) -> bytes:
        self.size -= 1
        if self._own:
            return self._own.popleft()
        name, sender = self._senders.popitem(last=False)
        if sender.size > 1:
            self._senders[name] = sender
        return sender.take()

    def shed(self) -> bytes:
        """The newest of the sender that has most."""
        self.size -= 1
        if self._own:
            return self._own.pop()
        name, sender = max(reversed(self._senders.items()), key=lambda each: each[1].size)
        if sender.size == 1:
            del self._senders[name]
        return sender.shed()


class PuntQueue:
    """Interfaces, stations and sources take turns, so a flood delays only its own packets."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._turns = _Turns()
        self._held = 0
        self._window = capacity  # the most that one poll grants, beyond the reserve
        self._served = 0  # since the last poll was answered
        self.filled = asyncio.Event()
        self.received = 0  # counting on from the switch's own count at the start
        self.missing = 0  # sent by the switch, and never received
        self.evicted = 0

    def put(self, payload: bytes) -> None:
        self.received += 1
        self._turns.put(_sender(payload), payload)
        self._held += _cost(payload)
        self.filled.set()
        # The reserve is always granted, and credit while earlier punts are still on their way.
        while self._held > 2 * self._capacity:
            self._held -= _cost(self._turns.shed())
            self.evicted += 1

    def take(self) -> bytes | None:
        if not self._turns.size:
            self.filled.clear()
            return None
        payload = self._turns.take()
        self._held -= _cost(payload)
        self._served += _cost(payload)
        return payload

    @property
    def wants_credit(self) -> bool:
        return self._served >= self._window // 4

    def credit(self) -> int:
        return max(RESERVED_CREDIT, min(self._capacity - self._held, RESERVED_CREDIT + self._window))

    def adapt(self, slow: bool) -> None:
        """After each poll. A flood must not pile up in the stream, where answers would wait behind it."""
        if self._served < self._window // 2:
            self._window = min(self._capacity, 2 * self._window)
        elif slow:
            self._window = max(LEAST_WINDOW, self._window // 2)
        self._served = 0
