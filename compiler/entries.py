"""P4 table entries by name and position, free of P4Runtime's numbering."""

from __future__ import annotations

import enum
from typing import NamedTuple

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


class Change(enum.IntEnum):
    """P4Runtime's update types."""

    INSERT = 1
    MODIFY = 2
    DELETE = 3


Update = tuple[Change, Entry]
