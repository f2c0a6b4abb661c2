"""The order in which changes count, which is the order in which they were accepted.

A small change comes into force at once, ahead of earlier ones that are still on their way. Each of those
then makes it again, on top of its own result.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from p4pf.controller.errors import ControlError
from p4pf.controller.rulesets.live import Live

Edit = Callable[[Live], Live]


class Turn:
    def __init__(self, turns: list["Turn"], serial: int, bars_loads: bool) -> None:
        self.serial = serial
        self._bars_loads = bars_loads
        self._turns = turns
        self._later: list[Edit] = []
        self.is_first = asyncio.Event()

    @property
    def loads_barred(self) -> bool:
        return any(earlier._bars_loads for earlier in self._turns[: self._turns.index(self)])

    def with_later(self, live: Live) -> Live:
        """Add the changes that were accepted after this one, and are in force already."""
        for edit in self._later:
            # In its proper place it would have failed too: its table may be gone or const by then.
            with contextlib.suppress(ControlError):
                live = edit(live)
        return live

    def overtake(self, edit: Edit) -> None:
        for earlier in self._turns[: self._turns.index(self)]:
            earlier._later += [edit, *self._later]


class Order:
    def __init__(self) -> None:
        self._turns: list[Turn] = []

    @property
    def earliest_serial(self) -> int | None:
        return min((turn.serial for turn in self._turns), default=None)

    @contextlib.contextmanager
    def accept(self, serial: int, bars_loads: bool = False) -> Iterator[Turn]:
        """`serial` is that of the latest load. Any that this change makes has at least that."""
        self._turns.append(turn := Turn(self._turns, serial, bars_loads))
        self._turns[0].is_first.set()
        try:
            yield turn
        finally:
            self._turns.remove(turn)
            if self._turns:
                self._turns[0].is_first.set()
