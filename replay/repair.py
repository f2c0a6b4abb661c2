"""Makes a captured packet what was on the wire, undoing the snap length and the capturing host's offloads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from p4pf.compiler.protocols import FIN, PSH, SYN, TCP, UDP
from p4pf.controller.net.checksum import total
from p4pf.controller.net.packet import MalformedError, Packet, pseudo_sum, with_checksum
from p4pf.replay.capture import Frame
from p4pf.replay.capture.records import LARGEST_RECORD
from p4pf.replay.notes import Note

_CWR = 0x80
_LARGEST = 0xFFFF
# Where each family has its length, and how much of the packet that leaves out.
_LENGTH_FIELD = {4: (2, 0), 6: (4, 40)}
# How much of a transport header a verdict depends on.
_NEEDED = {TCP: 16, UDP: 6}
_WIDEST_SCALE = bytes((3, 3, 14))


class CutShortError(Exception):
    """The snap length has cut off fields that a verdict depends on."""


def whole(frame: Frame, notes: Counter[Note], *, trust_checksums: bool) -> tuple[Packet, bytes]:
    """The packet at its full length, and any data beyond what IP's length can describe.

    Raises MalformedError for a packet that was bad on the wire too, and CutShortError.
    """
    ip, (at, uncounted) = frame.data.ljust(min(frame.length, LARGEST_RECORD), b"\0"), _field(frame.data)
    beyond = b""
    if ip[at : at + 2] == b"\0\0" and _is_plain_tcp(ip):
        # The network card was to fill the length in as it cut the segment up.
        ip, beyond = _with_length(ip[:_LARGEST], at, uncounted), ip[_LARGEST:]
    try:
        packet = Packet(ip)
    except MalformedError:
        if len(frame.data) < frame.length:
            raise CutShortError from None
        raise
    cut = len(frame.data) < packet.length
    if cut:
        packet = _with_options_mended(packet, len(frame.data), notes)
        notes[Note.PADDED] += 1
    if cut or not trust_checksums:
        mended = _with_checksums(packet)
        notes[Note.CHECKSUM] += mended is not packet and not cut
        packet = mended
    return packet, beyond


def _field(ip: bytes) -> tuple[int, int]:
    return _LENGTH_FIELD[6 if ip[:1] >= b"\x60" else 4]


def _is_plain_tcp(ip: bytes) -> bool:
    return len(ip) >= 40 and ip[6 if ip[0] >> 4 == 6 else 9] == TCP


def _with_length(ip: bytes, at: int, uncounted: int) -> bytes:
    return ip[:at] + (len(ip) - uncounted).to_bytes(2) + ip[at + 2 :]


def _with_options_mended(packet: Packet, kept: int, notes: Counter[Note]) -> Packet:
    needed = 8 if packet.is_icmp else _NEEDED.get(packet.proto, 0)
    if kept < packet.transport + needed * packet.has_transport:
        raise CutShortError
    ip, at, end = packet.ip, packet.transport + 20, packet.length - packet.data_length
    if packet.proto != TCP or not packet.has_transport or kept >= end:
        return packet
    while at < kept and ip[at] != 0 and at + (size := 1 if ip[at] == 1 else max(2, ip[at + 1])) <= kept:
        at += size
    filler = b""
    scaled = Packet(ip[:at].ljust(len(ip), b"\0")).options.wscale is not None
    if packet.flags & SYN and not scaled and end - at >= len(_WIDEST_SCALE):
        # Without the true scale, only the widest never blocks what the true one passes.
        filler = _WIDEST_SCALE
        notes[Note.SCALE] += 1
    return Packet((ip[:at] + filler).ljust(len(ip), b"\0"))


def _with_checksums(packet: Packet) -> Packet:
    """The same object if they are right. A fragment's transport checksum is left alone."""
    header, segment = packet.ip[: packet.transport], packet.segment
    header_ok = packet.family == 6 or total(header) == 0
    segment_ok = packet.fragment or packet.checksum_ok
    if header_ok and segment_ok:
        return packet
    if not header_ok:
        header = with_checksum(header, 10)
    if not segment_ok:
        at = {TCP: 16, UDP: 6}.get(packet.proto, 2)
        segment = with_checksum(segment, at, pseudo_sum(packet.proto, packet.src, packet.dst, len(segment)))
        if packet.proto == UDP and segment[6:8] == b"\0\0":
            segment = segment[:6] + b"\xff\xff" + segment[8:]
    return Packet(header + segment)


def can_split(packet: Packet, mtu: int) -> bool:
    return packet.proto == TCP and not packet.fragment and packet.length - packet.data_length < mtu


def segments(packet: Packet, beyond: bytes, mtu: int) -> Iterator[tuple[Packet, int]]:
    """An oversized TCP segment in pieces that fit, each with the place of its data in the whole."""
    start, tcp = packet.length - packet.data_length, packet.transport
    data, step = packet.ip[start:] + beyond, mtu - start
    for number, at in enumerate(range(0, len(data), step)):
        header = bytearray(packet.ip[:start])
        header[tcp + 4 : tcp + 8] = ((packet.seq + at) & 0xFFFFFFFF).to_bytes(4)
        header[tcp + 13] &= ~((_CWR if at else 0) | (FIN | PSH if at + step < len(data) else 0))
        if packet.family == 4:
            header[4:6] = ((packet.ident + number) & 0xFFFF).to_bytes(2)
        ip = _with_length(bytes(header) + data[at : at + step], *_LENGTH_FIELD[packet.family])
        yield _with_checksums(Packet(ip)), at
