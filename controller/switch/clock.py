"""The switch's clock, on which every timeout in the controller runs."""

import asyncio


class Clock:
    def __init__(self) -> None:
        self.now = 0  # microseconds, at most one poll old
        self._polled = asyncio.Event()

    @property
    def seconds(self) -> float:
        return self.now / 1e6

    def advance(self, now: int) -> None:
        self.now = max(self.now, now)

    def note_poll(self) -> None:
        self._polled.set()
        self._polled = asyncio.Event()

    async def tick(self) -> None:
        """Wait for the next poll."""
        await self._polled.wait()
