"""An event loop that runs only when asked, and then until nothing is left to do."""

from __future__ import annotations

import asyncio
import selectors
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class _NeverWaits(selectors.SelectSelector):
    def __init__(self, on_idle: Callable[[], None]) -> None:
        super().__init__()
        self._on_idle = on_idle

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # The loop asks for no wait exactly when it has callbacks ready.
        if timeout != 0:
            self._on_idle()
        return []


class SteppedLoop(asyncio.SelectorEventLoop):
    """It has no I/O and no threads, and its clock stands still, so the same input takes the same steps."""

    def __init__(self) -> None:
        super().__init__(_NeverWaits(self.stop))

    def time(self) -> float:
        return 0.0

    def settle(self) -> None:
        self.run_forever()

    def run_in_executor(self, executor: Any, func: Callable[[*Ts], T], *args: *Ts) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def finish(self) -> None:
        """Cancel every task, let each clean up, and close."""
        tasks = asyncio.all_tasks(self)
        for task in tasks:
            task.cancel()
        self.settle()
        for task in tasks:
            if task.done() and not task.cancelled():
                task.exception()  # whoever is closing the loop has its own cause to report
        self.close()
