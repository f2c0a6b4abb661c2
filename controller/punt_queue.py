"""The punts of one kind that wait for the controller, and the credit that the switch gets for more."""

from __future__ import annotations

import asyncio
from collections import deque

from p4pf.controller.wire import RESERVED_CREDIT, Kind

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


def _cost(payload: bytes) -> int:
    return 1 + (len(payload) >> 8)


class PuntQueue:
    """Interfaces take turns, so a flood on one delays only its own packets."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lanes: dict[int, deque[bytes]] = {}  # by interface, next turn first
        self._held = 0
        self._window = capacity  # the most that one poll grants, beyond the reserve
        self._served = 0  # since the last poll was answered
        self.filled = asyncio.Event()
        self.received = 0  # counting on from the switch's own count at the start
        self.missing = 0  # sent by the switch, and never received
        self.evicted = 0

    def put(self, payload: bytes) -> None:
        self.received += 1
        self._lanes.setdefault(payload[2], deque()).append(payload)
        self._held += _cost(payload)
        self.filled.set()
        # The reserve is always granted, and credit while earlier punts are still on their way.
        while self._held > 2 * self._capacity:
            iface = max(self._lanes, key=lambda each: len(self._lanes[each]))
            self._held -= _cost(self._lanes[iface].pop())
            self.evicted += 1
            if not self._lanes[iface]:
                del self._lanes[iface]

    def take(self) -> bytes | None:
        if not self._lanes:
            self.filled.clear()
            return None
        iface = next(iter(self._lanes))
        lane = self._lanes.pop(iface)
        payload = lane.popleft()
        if lane:
            self._lanes[iface] = lane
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
