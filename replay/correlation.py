"""Pairs each packet that the live firewall sent with the arrival that it came from.

The firewall may have changed addresses, ports, sequence numbers, the IP id and the TTL, so a pair is the
best likeness among recent arrivals. Arrivals are held back for a while, until their copy shows.
"""

from __future__ import annotations

import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from p4pf.compiler.evaluator.families import PREFIX_LENGTHS, converted
from p4pf.compiler.protocols import ACK, SYN, TCP, UDP
from p4pf.controller.net.packet import Packet
from p4pf.replay.notes import Note
from p4pf.replay.observations import Observation
from p4pf.replay.sides import Way

# The sent copy must follow within all three. They bound the memory that looking ahead takes.
WINDOW_NANOSECONDS = 5 * 10**9
WINDOW_PACKETS = 4096
WINDOW_BYTES = 8 << 20
MOST_COMPARED = 64
_DATA_COMPARED = 64

Key = tuple[int, ...]


def correlated(
    observations: Iterable[Observation], notes: Counter[Note], across_families: bool = False
) -> Iterator[Observation]:
    """The observations in the same order, less those that are an arrival's sent copy."""
    window: deque[tuple[Observation, tuple[Key, ...]]] = deque()
    waiting = _Waiting(across_families)
    size = 0
    for observation in observations:
        while window and (
            len(window) >= WINDOW_PACKETS
            or size > WINDOW_BYTES
            or observation.time - window[0][0].time > WINDOW_NANOSECONDS
        ):
            oldest, keys = window.popleft()
            size -= len(oldest.ip)
            waiting.remove(oldest, keys)
            yield oldest
        packet, way = observation.packet, observation.place.way
        keys = ()
        if packet is not None:
            waiting.note_answer(packet)
            if way is not Way.ARRIVED and waiting.claim(observation, packet):
                notes[Note.SENT] += 1
                continue
            if way is not Way.SENT:
                keys = waiting.add(observation, packet)
        window.append((observation, keys))
        size += len(observation.ip)
    yield from (observation for observation, _ in window)


class _Waiting:
    """Arrivals, under each thing that the firewall may have left alone."""

    def __init__(self, across_families: bool) -> None:
        self._across_families = across_families
        self._by_key: dict[Key, dict[Observation, Packet]] = {}

    def _arrival_keys(self, packet: Packet) -> tuple[Key, ...]:
        return _keys(packet, packet.ttl) + (
            _foreign_keys(packet, packet.family) if self._across_families else ()
        )

    def add(self, arrival: Observation, packet: Packet) -> tuple[Key, ...]:
        keys = self._arrival_keys(packet)
        if packet.proto == TCP and packet.flags & (SYN | ACK) == SYN:
            keys += ((packet.src, packet.sport, packet.dst, packet.dport, (packet.seq + 1) & 0xFFFFFFFF),)
        for key in keys:
            self._by_key.setdefault(key, {})[arrival] = packet
        return keys

    def remove(self, arrival: Observation, keys: Iterable[Key]) -> None:
        for key in keys:
            if (group := self._by_key.get(key)) and group.pop(arrival, None) and not group:
                del self._by_key[key]

    def note_answer(self, packet: Packet) -> None:
        if packet.flags & (SYN | ACK) == SYN | ACK:
            for syn in self._by_key.get((packet.dst, packet.dport, packet.src, packet.sport, packet.ack), ()):
                syn.answer_seq = packet.seq

    def claim(self, sent: Observation, packet: Packet) -> bool:
        # Where the direction is unknown, only a TTL that has sunk by one shows a second observation.
        certain = sent.place.way is Way.SENT
        keys = _keys(packet, packet.ttl + 1)[: None if certain else 1]
        keys += _foreign_keys(packet, 10 - packet.family) if self._across_families and certain else ()
        best, most = None, (0, 0)
        for group in filter(None, map(self._by_key.get, keys)):
            for arrival, before in itertools.islice(reversed(group.items()), MOST_COMPARED):
                likeness = _likeness(before, packet)
                # The firewall keeps order, so of equals the oldest is meant.
                rank = likeness, sent.time - arrival.time
                enough = likeness >= (_PROOF if certain else 2 * _PROOF)
                if enough and rank >= most and _same_data(before, arrival.kept, packet, sent.kept):
                    best, most = (arrival, before), rank
        if best is None:
            return False
        arrival, before = best
        arrival.sent = sent
        self.remove(arrival, self._arrival_keys(before))
        return True


def _keys(packet: Packet, ttl: int) -> tuple[Key, ...]:
    shape = packet.family, packet.proto, packet.fragment_offset, _unchanging(packet)
    return (
        (*shape, 0, ttl, _ident(packet)),
        (*shape, 1, packet.src, packet.sport),
        (*shape, 2, packet.dst, packet.dport),
    )


def _foreign_keys(packet: Packet, family: int) -> tuple[Key, ...]:
    """What `af-to` leaves of a packet that arrives in this family."""
    if packet.is_icmp:
        sequence = int.from_bytes(packet.segment[6:8]) if not packet.is_error else -1
        return ((-family, packet.is_answer, sequence),)
    shape = -family, packet.proto, packet.fragment_offset, _unchanging(packet)
    return (*shape, 1, packet.sport), (*shape, 2, packet.dport)


def _same_host(before: Packet, after: Packet, end: str) -> bool:
    old, new = int(getattr(before, end)), int(getattr(after, end))
    if before.family == after.family:
        return old == new
    short, long = (old, new) if before.family == 4 else (new, old)
    return any(converted(long, 4, length) == short for length in PREFIX_LENGTHS)


def _unchanging(packet: Packet) -> int:
    """Fields that neither translation, scrubbing nor fragmenting touches."""
    if not packet.has_transport:
        return 0
    at = packet.transport
    if packet.proto == TCP:
        # A SYN proxy sends its own SYN in place of the client's.
        if packet.flags & (SYN | ACK) == SYN:
            return SYN
        return (0 if packet.fragment else packet.data_length) << 24 | packet.window << 8 | packet.flags
    if packet.proto == UDP:
        return int.from_bytes(packet.ip[at + 4 : at + 6])
    return int.from_bytes(packet.ip[at : at + 2] + packet.ip[at + 6 : at + 8]) if packet.is_icmp else 0


def _ident(packet: Packet) -> int:
    """The IPv4 id, or the flow label."""
    return packet.ident if packet.family == 4 else int.from_bytes(packet.ip[1:4]) & 0xFFFFF


_PROOF = 4  # one sign that two packets are one outweighs all the hints together


def _likeness(before: Packet, after: Packet) -> int:
    if after.dst == before.src and after.dport == before.sport:
        return 0  # its reply
    signs = (
        (before.sport == after.sport and _same_host(before, after, "src"))
        + (before.dport == after.dport and _same_host(before, after, "dst"))
        + (before.seq == after.seq if before.proto == TCP else before.data_length > 0 and not before.is_error)
    )
    if before.family != after.family and before.is_icmp:
        signs += _same_host(before, after, "src") or _same_host(before, after, "dst")
    # Bare acknowledgements are too many and too much alike for a 16-bit id to tell them apart.
    if signs or before.proto != TCP or before.flags & SYN:
        signs += _ident(before) == _ident(after) != 0
    same_options = before.proto == TCP and before.options.timestamps == after.options.timestamps
    return _PROOF * signs + (before.ttl == after.ttl + 1) + (before.length == after.length) + same_options


def _same_data(before: Packet, before_kept: int, after: Packet, after_kept: int) -> bool:
    if before.is_error:
        return True  # its quote is translated too
    first, second = _data(before, before_kept), _data(after, after_kept)
    return first.startswith(second) or second.startswith(first)


def _data(packet: Packet, kept: int) -> bytes:
    known = packet.has_transport and (packet.proto in (TCP, UDP) or packet.is_icmp)
    start = packet.length - packet.data_length if known else packet.transport
    return packet.ip[start : min(kept, start + _DATA_COMPARED)]
