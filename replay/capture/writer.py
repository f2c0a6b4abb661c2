"""Writes Ethernet frames as pcapng."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import BinaryIO

from p4pf.replay.capture import records
from p4pf.replay.capture.links import ETHERNET

_NANOSECONDS = b"\x09"


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _options(options: dict[int, bytes]) -> bytes:
    packed = (struct.pack("<HH", code, len(value)) + _padded(value) for code, value in options.items())
    return b"".join(packed) + bytes(4)


class Writer:
    def __init__(self, file: BinaryIO, devices: Sequence[str]) -> None:
        self._file = file
        self._numbers = {name: number for number, name in enumerate(devices)}
        self._flags = {
            outbound: _options({records.FLAGS: struct.pack("<I", way)})
            for outbound, way in ((False, records.INBOUND), (True, records.OUTBOUND))
        }
        self._block(records.SECTION, struct.pack("<IHHq", records.BYTE_ORDER, 1, 0, -1))
        for name in devices:
            options = _options({records.NAME: name.encode(), records.RESOLUTION: _NANOSECONDS})
            self._block(records.INTERFACE, struct.pack("<HHI", ETHERNET, 0, 0) + options)

    def write(self, time: int, device: str, data: bytes, length: int, *, outbound: bool) -> None:
        """`time` is in nanoseconds, and `length` is the frame's on the wire."""
        high, low = divmod(time % (1 << 64), 1 << 32)
        head = struct.pack("<IIIII", self._numbers[device], high, low, len(data), length)
        self._block(records.PACKET, head + _padded(data) + self._flags[outbound])

    def _block(self, kind: int, body: bytes) -> None:
        size = struct.pack("<I", 12 + len(body))
        self._file.write(struct.pack("<I", kind) + size + body + size)
