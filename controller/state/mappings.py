"""Endpoint-independent mappings (RFC 4787): one outer address and port for an inner one's UDP flows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from p4pf.compiler.evaluator.flow import Flow

K = TypeVar("K")
V = TypeVar("V")
_End = tuple[int, int, int]  # family, address and port


def _source(flow: Flow) -> _End:
    return flow.family, flow.src, flow.sport


class Mappings:
    """One lasts as long as any session that uses it. An inner end has one for each uplink that it takes."""

    def __init__(self) -> None:
        self._outer: dict[_End, Counter[_End]] = {}  # by inner end: the sessions of each
        self._ports: dict[tuple[int, int], Counter[int]] = {}  # by outer family and address

    def of(self, flow: Flow) -> Iterator[_End]:
        return iter(self._outer.get(_source(flow), ()))

    def ports(self, family: int, address: int) -> Counter[int]:
        """Those that are mapped, and so are no other end's to have."""
        return self._ports.get((family, address), Counter())

    def hold(self, before: Flow, after: Flow) -> Callable[[], None]:
        """Returns what gives the mapping back."""
        inner, outer = _source(before), _source(after)
        self._outer.setdefault(inner, Counter())[outer] += 1
        self._ports.setdefault(outer[:2], Counter())[after.sport] += 1

        def release() -> None:
            _count_down(self._outer, inner, outer)
            _count_down(self._ports, outer[:2], after.sport)

        return release


def _count_down(counters: dict[K, Counter[V]], key: K, value: V) -> None:
    counters[key][value] -= 1
    if not counters[key][value]:
        del counters[key][value]
    if not counters[key]:
        del counters[key]
