"""Fragments that wait for the rest of their datagram, within limits of number, memory and time."""

from __future__ import annotations

import bisect
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from p4pf.controller.net.fragments import fits, join, payload_start
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import Reason

MAX_PIECES = 1024  # of one datagram
# What Python spends on keeping them, so that the memory limit holds for tiny fragments too.
PIECE_COST = 192
DATAGRAM_COST = 2048


class Limits(NamedTuple):
    fragments: int
    memory: int  # bytes
    seconds: float


class Datagram(NamedTuple):
    ip: bytes
    fragment_size: int  # the most that it may leave in: in IPv6 its largest fragment, in IPv4 any size


class _Piece(NamedTuple):
    start: int
    end: int
    data: bytes

    def beyond(self, place: int) -> list[_Piece]:
        """What is left of it from a place on, if anything is."""
        return [_Piece(place, self.end, self.data[place - self.start :])] if place < self.end else []


@dataclass(slots=True)
class _Partial:
    began: float
    pieces: list[_Piece] = field(default_factory=list)  # in order, and apart from each other
    first: Packet | None = None
    size: int | None = None  # known once the last fragment is here
    received: int = 0
    largest: int = 0
    fragments: int = 0
    memory: int = DATAGRAM_COST
    congested: bool = False
    condemned: bool = False  # kept, empty, so that the fragments still to come are dropped too

    def overlapped(self, piece: _Piece) -> slice:
        """The pieces that share bytes with a new one."""
        first = bisect.bisect_right(self.pieces, piece.start, key=lambda each: each.end)
        return slice(first, bisect.bisect_left(self.pieces, piece.end, key=lambda each: each.start))

    def contradicts(self, end: int, last: bool) -> bool:
        """Whether a fragment disagrees with the others about where the datagram ends."""
        if self.size is not None:
            return end != self.size if last else end >= self.size
        return last and bool(self.pieces) and self.pieces[-1].end >= end


_Key = tuple[int, int, int, int, int, int]


class Reassembler:
    """Where IPv4 fragments overlap, the one that starts first wins. IPv6 loses the datagram (RFC 5722)."""

    def __init__(self, limits: Limits, count_drop: Callable[[Reason, int], None]) -> None:
        self.limits = limits
        self.fragments = 0
        self.memory = 0
        self._count_drop = count_drop
        self._partials: OrderedDict[_Key, _Partial] = OrderedDict()  # oldest first

    def add(self, iface: int, packet: Packet, now: float) -> Datagram | None:
        """Take a fragment, and return the datagram that it completes."""
        data = packet.ip[payload_start(packet) :]
        piece = _Piece(packet.fragment_offset, packet.fragment_offset + len(data), data)
        if not _well_formed(packet, piece):
            self._count_drop(Reason.FRAGMENT, 1)
            return None
        self.expire(now)
        # With the interface in the key, a fragment from one side can't join a datagram from another.
        proto = packet.fragment_proto if packet.family == 4 else 0
        key = iface, packet.family, packet.src, packet.dst, packet.ident, proto
        partial = self._partials.get(key)
        if partial is None:
            partial = self._partials[key] = _Partial(now)
            self.memory += partial.memory
        self._merge(partial, packet, piece)
        datagram = self._complete(key, partial)
        self._shed()
        return datagram

    def _merge(self, partial: _Partial, packet: Packet, piece: _Piece) -> None:
        place = partial.overlapped(piece)
        old, wrong = partial.pieces[place], partial.contradicts(piece.end, not packet.more_fragments)
        # Of two that start together, the older wins.
        ahead = [each for each in old[:1] if each.start <= piece.start]
        kept = piece.beyond(ahead[0].end) if ahead else [piece]
        new = ahead + kept + (old[-1].beyond(piece.end) if old else [])
        if partial.condemned or (packet.family == 4 and (wrong or not kept)):
            self._count_drop(Reason.FRAGMENT, 1)
        elif wrong or (packet.family == 6 and old) or len(partial.pieces) - len(old) + len(new) > MAX_PIECES:
            self._condemn(partial)
        else:
            partial.pieces[place] = new
            added = sum(len(each.data) for each in new) - sum(len(each.data) for each in old)
            partial.received += added
            self._keep(partial, packet, piece, added + PIECE_COST * (len(new) - len(old)))

    def _keep(self, partial: _Partial, packet: Packet, piece: _Piece, memory: int) -> None:
        if not piece.start and partial.first is None:
            partial.first = packet
            memory += packet.length
        if not packet.more_fragments:
            partial.size = piece.end
        partial.largest = max(partial.largest, packet.length)
        partial.congested |= packet.tos & 3 == 3
        partial.fragments += 1
        partial.memory += memory
        self.fragments += 1
        self.memory += memory

    def _condemn(self, partial: _Partial) -> None:
        self._count_drop(Reason.FRAGMENT, partial.fragments + 1)
        self.fragments -= partial.fragments
        self.memory -= partial.memory - DATAGRAM_COST
        partial.pieces, partial.first, partial.fragments, partial.memory = [], None, 0, DATAGRAM_COST
        partial.condemned = True

    def _complete(self, key: _Key, partial: _Partial) -> Datagram | None:
        if partial.first is None or partial.received != partial.size:
            return None
        self._remove(key)
        if not fits(partial.first, partial.received):
            self._count_drop(Reason.FRAGMENT, partial.fragments)
            return None
        data = b"".join(piece.data for piece in partial.pieces)
        size = partial.largest if partial.first.family == 6 else 0xFFFF
        return Datagram(join(partial.first, data, partial.congested), size)

    def _remove(self, key: _Key) -> int:
        partial = self._partials.pop(key)
        self.fragments -= partial.fragments
        self.memory -= partial.memory
        return partial.fragments

    def _shed(self) -> None:
        """The oldest go, since a datagram that will ever be whole is whole within moments."""
        while self.fragments > self.limits.fragments or self.memory > self.limits.memory:
            self._count_drop(Reason.MEMORY, self._remove(next(iter(self._partials))))

    def expire(self, now: float) -> None:
        while self._partials:
            key, oldest = next(iter(self._partials.items()))
            if now - oldest.began <= self.limits.seconds:
                break
            self._count_drop(Reason.FRAGMENT, self._remove(key))


def _well_formed(packet: Packet, piece: _Piece) -> bool:
    if not piece.data or (packet.more_fragments and len(piece.data) % 8) or not fits(packet, piece.end):
        return False
    # RFC 7112: the first fragment of an IPv6 packet holds every header.
    return packet.family == 4 or bool(piece.start) or packet.has_transport
