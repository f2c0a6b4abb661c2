"""The packets of all captures in order of time, each made whole and placed."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import ICMP6, ICMP6_NEIGHBOR
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.replay import repair
from p4pf.replay.capture import Capture, CaptureError, Frame
from p4pf.replay.notes import UNJUDGED, Note
from p4pf.replay.sides import Place, Sides, Way

_LARGEST_PACKET = 0xFFFF + 40


class Source(NamedTuple):
    capture: Capture
    on: Interface | None = None
    way: Way | None = None  # set if the switch itself wrote the file, with one direction only


@dataclass(slots=True, eq=False)
class Observation:
    time: int  # nanoseconds since 1970
    place: Place
    family: int
    ip: bytes
    kept: int  # how much of `ip` was captured
    packet: Packet | None  # None if it is malformed
    macs: tuple[bytes | None, bytes | None] = (None, None)  # source and destination, as captured
    vlan: int | None = None
    outbound: bool | None = None  # if the capture says
    crosses: bool = False  # a bridge
    bridged_from: Interface | None = None  # the member that it then came by, if that is known
    sent: Observation | None = None  # the same packet as the live firewall sent it on
    answer_seq: int | None = None  # of the SYN-ACK that answered this SYN

    @property
    def sent_as(self) -> Packet | None:
        return self.sent.packet if self.sent else None


def observations(
    sources: Sequence[Source], sides: Sides, notes: Counter[Note], *, trust_checksums: bool
) -> Iterator[Observation]:
    streams = [_read(source, sides, notes, trust_checksums) for source in sources]
    # A coarse clock gives a packet the same stamp coming and going.
    return heapq.merge(
        *streams,
        key=lambda each: (each.time, each.place.way is Way.SENT or bool(each.crosses and each.outbound)),
    )


def _read(source: Source, sides: Sides, notes: Counter[Note], trust_checksums: bool) -> Iterator[Observation]:
    trusted = trust_checksums or source.way is not None
    smallest_mtu = min((link.mtu for link in sides.topology.links.values()), default=0)
    largest_mtu = max((link.mtu for link in sides.topology.links.values()), default=0)
    skipped: Counter[Note] = Counter()
    for frame in source.capture:
        found = _examine(frame, source, sides, notes, trusted)
        if isinstance(found, Note):
            skipped[found] += 1
            continue
        place, packet, beyond = found
        kept, crosses = len(frame.data), place.way is Way.ACROSS
        outbound = frame.outbound if source.way is None else source.way is Way.SENT
        link = (frame.src_mac, frame.dst_mac), next(iter(frame.vlans), None), outbound, crosses
        if packet is None:
            yield Observation(
                frame.time, place, frame.family or 4, frame.data[:_LARGEST_PACKET], kept, None, *link
            )
            continue
        oversized = packet.length > (place.interface.mtu if place.interface else largest_mtu)
        if oversized and source.way is None and repair.can_split(packet, smallest_mtu):
            # The sender's true segment size is lost. This one fits every link, as the true one must have.
            notes[Note.SPLIT] += 1
            headers = packet.length - packet.data_length
            for piece, at in repair.segments(packet, beyond, smallest_mtu):
                seen = max(kept - at, min(kept, headers))
                yield Observation(frame.time, place, piece.family, piece.ip, seen, piece, *link)
        else:
            yield Observation(frame.time, place, packet.family, packet.ip, kept, packet, *link)
    notes.update(skipped)
    # An idle link shows only ARP and the like. The switch's own files can't be the wrong ones.
    lost = [note for note, _ in skipped.most_common() if note in (*UNJUDGED, Note.BYSTANDER)]
    if lost and source.way is None and skipped.total() == source.capture.frames:
        count = f"{lost[0].value}: {skipped[lost[0]]}"
        raise CaptureError(f"{source.capture.name}: none of its packets can be replayed. {count}")


def _examine(
    frame: Frame, source: Source, sides: Sides, notes: Counter[Note], trusted: bool
) -> tuple[Place, Packet | None, bytes] | Note:
    on = sides.locate(frame, source.on)
    if isinstance(on, Note):
        return on
    place = sides.by_macs(frame, on, source.way) if on else None
    if frame.family is None:
        return Note.UNREADABLE if frame.unreadable else Note.NOT_IP
    if isinstance(place, Note):
        return place
    try:
        packet, beyond = repair.whole(frame, notes, trust_checksums=trusted)
    except repair.CutShortError:
        return Note.CUT_SHORT
    except MalformedError:
        return (place or Place(Way.ARRIVED, on), None, b"") if on else Note.UNPLACED
    if packet.proto == ICMP6 and packet.icmp_type in ICMP6_NEIGHBOR and packet.ttl == 255:
        return Note.NOT_IP
    if on and sides.crosses(frame, on, packet, source.way):
        return Place(Way.ACROSS, on), packet, beyond
    if on and (place is None or place.way is Way.SENT) and sides.is_copy(on, packet):
        return Note.SENT
    place = place or sides.by_addresses(frame, on, packet)
    return place if isinstance(place, Note) else (place, packet, beyond)
