"""States and source nodes as pf lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from p4pf.controller.state.session import Side
from p4pf.p4src.generated.layout import Record


class State(NamedTuple):
    """One of the up to two states of a session."""

    slot: int
    record: Record
    side: Side
    expires_in: float


def state_id(slot: int, record: Record, side: Side) -> int:
    return ((record.generation << 24 | slot) << 1 | side.far) % (1 << 64)


@dataclass(frozen=True, slots=True)
class SourceNode:
    family: int
    address: int
    sticky_address: int | None
    rule: int | None  # None under `source-track global`
    states: int
    connections: int
    rate: float  # connections in the last `rate_seconds`
    rate_seconds: int
    age: float
    expires_in: float | None  # None while it has states
