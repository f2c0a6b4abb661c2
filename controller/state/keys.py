"""A flow as the pipeline packs it."""

from __future__ import annotations

from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.evaluator.flow import Flow
from p4pf.p4src.generated.layout import FlowKind, Key

_ANSWER = FlowKind.ANSWER
_HOSTED = Key(hosted=1).pack()


def key_of(flow: Flow, hosted: bool = False) -> int:
    """`hosted` is for packets that come by the host's side of a link."""
    family, proto, src, sport, dst, dport, answer = flow
    kind = FlowKind.ANSWER if answer else FlowKind.PLAIN
    return Key(hosted, family, proto, kind, align(family, src), sport, align(family, dst), dport).pack()


def from_key(key: int) -> Flow:
    _, family, proto, kind, src, sport, dst, dport = Key.unpack(key)
    return Flow(family, proto, unalign(family, src), sport, unalign(family, dst), dport, kind is _ANSWER)


def is_hosted(key: int) -> bool:
    return key >= _HOSTED


def across_host(*keys: int) -> list[int]:
    """Given a session's keys, that of the session which has the same flow on the host's other side."""
    return [key_of(from_key(key).reverse(), hosted=True) for key in keys if is_hosted(key)]


def clue_of(family: int, address: int, length: int | None = None) -> bytes:
    """Bytes that every key has which holds an address of the prefix."""
    return align(family, address).to_bytes(16)[: 16 if length is None else length // 8]
