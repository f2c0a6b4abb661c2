"""The records of pcap and pcapng files (draft-ietf-opsawg-pcap and -pcapng)."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4pf.common.errors import ReportedError

# Anything larger is a damaged length field, and must not be allocated.
LARGEST_RECORD = 1 << 24
SECOND = 10**9

SECTION, INTERFACE, OLD_PACKET, SIMPLE_PACKET, PACKET = 0x0A0D0D0A, 1, 2, 3, 6
BYTE_ORDER = 0x1A2B3C4D
NAME, RESOLUTION, TIME_OFFSET = 2, 9, 14  # options of an interface
FLAGS = 2  # option of a packet
INBOUND, OUTBOUND = 1, 2

# For each magic number, the byte order and the nanoseconds in one unit of a stamp's fraction.
PCAP_MAGICS = {
    struct.pack(f"{order}I", magic): (order, unit)
    for order in "<>"
    for magic, unit in ((0xA1B2C3D4, 1000), (0xA1B23C4D, 1))
}
PCAPNG_MAGIC = SECTION.to_bytes(4)

Read = Callable[[int], bytes]


class CaptureError(ReportedError):
    """The message is the whole cause, fit to print."""


class RawFrame(NamedTuple):
    time: int  # nanoseconds since 1970
    link_type: int
    data: bytes
    length: int  # on the wire
    device: str | None = None
    outbound: bool | None = None


def _exactly(read: Read, size: int) -> bytes:
    data = read(size)
    if len(data) < size:
        raise EOFError
    return data


def _heads(read: Read, size: int) -> Iterator[bytes]:
    while head := read(size):
        if len(head) < size:
            raise EOFError
        yield head


def pcap(magic: bytes, read: Read) -> Iterator[RawFrame]:
    """Raises EOFError if the file ends inside a record."""
    order, unit = PCAP_MAGICS[magic]
    major, *_, link_type = struct.unpack(f"{order}HHIIII", _exactly(read, 20))
    if major != 2:
        raise CaptureError(f"pcap version {major} is not supported")
    header = struct.Struct(f"{order}IIII")
    for head in _heads(read, header.size):
        seconds, fraction, kept, length = header.unpack(head)
        if kept > LARGEST_RECORD:
            raise CaptureError(f"the file is damaged: a record claims {kept} bytes")
        # The upper bits of the link type describe a trailing checksum, which IP's own length cuts off.
        yield RawFrame(seconds * SECOND + fraction * unit, link_type & 0xFFFF, _exactly(read, kept), length)


class _Interface(NamedTuple):
    link_type: int
    snap_length: int
    name: str | None
    ticks: int  # in a second
    offset: int  # seconds


class _Section:
    def __init__(self, order: str) -> None:
        self._order = order
        self._interfaces: list[_Interface] = []
        self._time = 0

    def unpack(self, layout: str, data: bytes) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, data)

    def _options(self, data: bytes) -> dict[int, bytes]:
        found, at = {}, 0
        while at + 4 <= len(data):
            code, size = self.unpack("HH", data[at : at + 4])
            if code == 0:
                break
            found[code] = data[at + 4 : at + 4 + size]
            at += 4 + size + -size % 4
        return found

    def take(self, kind: int, body: bytes) -> RawFrame | None:
        if kind == PACKET:
            return self._packet(body, *self.unpack("IIIII", body))
        if kind == OLD_PACKET:
            return self._packet(body, *self.unpack("H2xIIII", body))
        if kind == SIMPLE_PACKET:
            # It has no stamp of its own.
            (length,), interface = self.unpack("I", body), self._interface(0)
            kept = min(length, interface.snap_length or length)
            return RawFrame(self._time, interface.link_type, body[4 : 4 + kept], length)
        if kind == INTERFACE:
            self._describe(body)
        elif kind == SECTION and (major := self.unpack("H", body)[0]) != 1:
            raise CaptureError(f"pcapng version {major} is not supported")
        return None

    def _describe(self, body: bytes) -> None:
        link_type, snap_length = self.unpack("H2xI", body)
        options = self._options(body[8:])
        name = options.get(NAME, b"").rstrip(b"\0").decode(errors="replace")
        (resolution,) = self.unpack("B", options.get(RESOLUTION, b"\x06"))
        ticks = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
        (offset,) = self.unpack("q", options.get(TIME_OFFSET, bytes(8)))
        self._interfaces.append(_Interface(link_type, snap_length, name or None, ticks, offset))

    def _interface(self, number: int) -> _Interface:
        if number >= len(self._interfaces):
            raise CaptureError(f"the file is damaged: it does not describe its interface {number}")
        return self._interfaces[number]

    def _packet(self, body: bytes, *fields: int) -> RawFrame:
        number, high, low, kept, length = fields
        if 20 + kept > len(body):
            raise CaptureError("the file is damaged: a packet is longer than its block")
        interface = self._interface(number)
        self._time = (high << 32 | low) * SECOND // interface.ticks + interface.offset * SECOND
        flags = self._options(body[20 + kept + -kept % 4 :]).get(FLAGS)
        outbound = {INBOUND: False, OUTBOUND: True}.get(self.unpack("I", flags)[0] & 3) if flags else None
        # One interface's name says little: any host has an eth0.
        device = interface.name if len(self._interfaces) > 1 else None
        return RawFrame(self._time, interface.link_type, body[20 : 20 + kept], length, device, outbound)


def pcapng(read: Read) -> Iterator[RawFrame]:
    """`read` goes on after the magic number. Raises EOFError if the file ends inside a block."""
    section = _Section("<")
    head = PCAPNG_MAGIC + _exactly(read, 4)
    heads = _heads(read, 8)
    while head:
        taken = 8
        if head[:4] == PCAPNG_MAGIC:
            section, taken = _Section(_byte_order(_exactly(read, 4))), 12
        kind, size = section.unpack("II", head)
        if size % 4 or not taken + 4 <= size <= LARGEST_RECORD:
            raise CaptureError(f"the file is damaged: a block claims {size} bytes")
        body = _exactly(read, size - taken)
        if body[-4:] != head[4:]:
            raise CaptureError("the file is damaged: a block's two lengths differ")
        try:
            record = section.take(kind, body[:-4])
        except struct.error:
            raise CaptureError("the file is damaged: a block is too short for its fields") from None
        if record is not None:
            yield record
        head = next(heads, b"")


def _byte_order(mark: bytes) -> str:
    for order in "<>":
        if mark == struct.pack(f"{order}I", BYTE_ORDER):
            return order
    raise CaptureError("the file is damaged: a section has no byte order")
