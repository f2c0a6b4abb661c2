"""Sessions in the order in which they may expire."""

from __future__ import annotations

import heapq

from p4pf.controller.state.session import Session

# Deadlines are rounded up to 2**17 microseconds. The pipeline checks the exact one on every packet.
_SHIFT = 17


class Wheel:
    def __init__(self) -> None:
        self._buckets: dict[int, set[Session]] = {}
        self._ticks: list[int] = []

    def schedule(self, session: Session, deadline: int) -> None:
        self.cancel(session)
        session.due = tick = (deadline >> _SHIFT) + 1
        if tick not in self._buckets:
            self._buckets[tick] = set()
            heapq.heappush(self._ticks, tick)
        self._buckets[tick].add(session)

    def cancel(self, session: Session) -> None:
        bucket = self._buckets.get(session.due)
        if bucket is not None:
            bucket.discard(session)
            if not bucket:
                bucket.clear()  # a set keeps its table until told
        session.due = 0

    def take(self, now: int, most: int) -> list[Session]:
        """Up to `most` sessions whose deadline has passed."""
        taken: list[Session] = []
        while self._ticks and self._ticks[0] <= now >> _SHIFT and len(taken) < most:
            bucket = self._buckets[self._ticks[0]]
            if bucket:
                taken.append(bucket.pop())
            else:
                del self._buckets[heapq.heappop(self._ticks)]
        return taken
