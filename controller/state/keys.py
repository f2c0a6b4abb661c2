"""A flow as the pipeline packs it."""

from __future__ import annotations

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.policy import align, unalign

_ADDRESS = (1 << 128) - 1
_ENDPOINT = (1 << 144) - 1
_ENDS = (1 << 288) - 1


def key_of(flow: Flow) -> int:
    """The key in the P4 table `sessions`."""
    family, proto, src, sport, dst, dport, answer = flow
    head = family << 16 | proto << 8 | answer
    return ((head << 128 | align(family, src)) << 16 | sport) << 144 | align(family, dst) << 16 | dport


def from_key(key: int) -> Flow:
    family = key >> 304
    src, dst = unalign(family, key >> 160 & _ADDRESS), unalign(family, key >> 16 & _ADDRESS)
    return Flow(family, key >> 296 & 0xFF, src, key >> 144 & 0xFFFF, dst, key & 0xFFFF, bool(key >> 288 & 1))


def ends_of(flow: Flow) -> int:
    """Both addresses and ports."""
    return key_of(flow) & _ENDS


def with_ends(flow: Flow, ends: int) -> Flow:
    return from_key(key_of(flow) >> 288 << 288 | ends)


def cache_key(flow: Flow) -> int:
    """The key that both directions share in the cache."""
    key = key_of(flow)
    swapped = flow.answer if flow.is_icmp else key >> 144 & _ENDPOINT > key & _ENDPOINT
    return key_of(flow.reverse()) if swapped else key
