"""The queues of one device, as the controller hands them to whoever runs the switch, and what comes back."""

from typing import NamedTuple

HANDLE = 0x7034
"""Of our root qdisc. A frame with the priority `HANDLE << 16 | id` takes that class."""
DEFAULT_ID, LAST_ID = 1, 0x2FFF
"""A device's default class always has the first, since HTB can't change its default."""

Rates = tuple[int, int, int]
"""Bits per second: for good, and at first; and for how many milliseconds at first."""


class Leaf(NamedTuple):
    """How a class holds its packets. The fields are those of `compiler.queues.Queue`."""

    qlimit: int
    manager: str | None = None
    flows: int = 0
    quantum: int = 0
    ecn: bool = False
    target: int = 0
    interval: int = 0


class Class(NamedTuple):
    """`parent` is 0 at the top. A parent stands before its children, and has no `leaf`."""

    id: int
    parent: int
    name: str
    leaf: Leaf | None
    share: Rates | None = None
    floor: Rates | None = None
    ceiling: Rates | None = None
    priority: int = 0
    needs_priorities: bool = False
    """Its scheduler ranks queues, and has no curves."""


class Counts(NamedTuple):
    packets: int = 0
    bytes: int = 0
    dropped_packets: int = 0
    qlength: int = 0
    borrows: int = 0
    suspends: int = 0


class Outcome(NamedTuple):
    """A device is shaped if it has a `discipline`. `remarks` say what is lacking, or else why it is not."""

    discipline: str | None
    remarks: tuple[str, ...] = ()
