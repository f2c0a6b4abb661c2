"""Sessions in the order in which they may expire."""

from __future__ import annotations

import heapq

from p4pf.controller.state.session import Session

# Deadlines are rounded up to 2**17 microseconds. The pipeline checks the exact one on every packet.
_SHIFT = 17


class Wheel:
    def __init__(self) -> None:
        self._buckets: dict[int, set[Session]] = {}
        self._ticks: list[int] = []  # a heap, which may also hold ticks whose bucket has gone

    def schedule(self, session: Session, deadline: int) -> None:
        self.cancel(session)
        session.due = tick = (deadline >> _SHIFT) + 1
        if tick not in self._buckets:
            self._buckets[tick] = set()
            heapq.heappush(self._ticks, tick)
            # Each established connection is due in a day, and nearly each leaves long before.
            if len(self._ticks) > 2 * len(self._buckets):
                self._ticks = sorted(self._buckets)
        self._buckets[tick].add(session)

    def cancel(self, session: Session) -> None:
        bucket = self._buckets.get(session.due)
        if bucket is not None:
            bucket.discard(session)
            if not bucket:
                del self._buckets[session.due]
        session.due = 0

    def take(self, now: int, most: int) -> list[Session]:
        """Up to `most` sessions whose deadline has passed."""
        taken: list[Session] = []
        while self._ticks and self._ticks[0] <= now >> _SHIFT and len(taken) < most:
            bucket = self._buckets.get(self._ticks[0])
            if bucket:
                taken.append(bucket.pop())
            else:
                self._buckets.pop(heapq.heappop(self._ticks), None)
        return taken
