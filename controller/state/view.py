"""States and source nodes as pf lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Endpoint(NamedTuple):
    address: int
    port: int  # for ICMP queries: the id at the asker's end, and the query type at the other


class PeerView(NamedTuple):
    phase: str  # as pfctl prints it: SYN_SENT, ESTABLISHED, SINGLE, ...
    packets: int
    bytes: int
    seqlo: int
    seqhi: int
    offset: int  # added to its sequence numbers
    wscale: int | None


@dataclass(frozen=True, slots=True)
class State:
    """One of the up to two states of a session. `src` sent the packet that created it."""

    id: int
    direction: str  # "in" or "out"
    iface: int  # the interface it was created on
    bound: bool
    family: int
    proto: int
    src: Endpoint  # before this state's translation
    dst: Endpoint
    new_src: Endpoint  # after it
    new_dst: Endpoint
    src_peer: PeerView
    dst_peer: PeerView
    age: float
    expires_in: float
    rule: int  # counter ids
    matches: int
    sloppy: bool
    source_tracked: bool
    details: dict[str, int | str]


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
