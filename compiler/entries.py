"""P4 table entries by name and position, free of P4Runtime's numbering."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Exact: the value. LPM: (value, length). Ternary: (value, mask). Range: (low, high).
Match = int | tuple[int, int]


class Entry(NamedTuple):
    """Keys and parameters stand in the P4 program's order. `match=None` is the table's default action.

    Names are P4Info's aliases, or any unambiguous tail of the full name, such as `filter_in.source`.
    """

    table: str
    match: tuple[Match, ...] | None
    action: str = ""
    params: tuple[int, ...] = ()
    priority: int = 0
    origin: str = ""
    """The lines of pf.conf behind it. P4Runtime carries it as the entry's metadata."""


Column = int | list[int] | NDArray[np.uint8]
"""One number for all entries, or one for each. An array has a row of big-endian bytes for each."""


class Block(NamedTuple):
    """Entries of one exact or LPM table with one action, column by column. Their order means nothing."""

    table: str
    size: int
    match: tuple[Column | tuple[Column, Column], ...]
    action: str = ""
    params: tuple[Column, ...] = ()
    origin: str | Sequence[str] = ""

    def entries(self) -> Iterator[Entry]:
        keys = (
            zip(*map(self._numbers, each), strict=True) if isinstance(each, tuple) else self._numbers(each)
            for each in self.match
        )
        params = zip(*map(self._numbers, self.params), strict=True) if self.params else repeat(())
        origins = repeat(self.origin) if isinstance(self.origin, str) else self.origin
        for match, values, origin in zip(zip(*keys, strict=True), params, origins, strict=False):
            yield Entry(self.table, match, self.action, values, 0, origin)

    def _numbers(self, column: Column) -> list[int]:
        if isinstance(column, np.ndarray):
            return [int.from_bytes(row.tobytes()) for row in column]
        return [column] * self.size if isinstance(column, int) else column


class Change(enum.IntEnum):
    """P4Runtime's update types."""

    INSERT = 1
    MODIFY = 2
    DELETE = 3


Update = tuple[Change, Entry | Block]


def size_of(update: Update) -> int:
    """In entries."""
    return update[1].size if isinstance(update[1], Block) else 1
