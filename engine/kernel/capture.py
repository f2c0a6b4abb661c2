"""Writes what arrives on each port, and what leaves it, to pcap files. They hold wire frames."""

import contextlib
import select
import socket
import struct
import threading
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from p4pf.common import bpf

_SOL_PACKET, _AUXDATA, _VNET_HDR, _EVERY_TYPE, _TAGGED = 263, 8, 15, 3, 1 << 4
_TIMESTAMP, _RCVBUFFORCE, _RCVMARK = 29, 33, 75
_LONGEST, _BUFFER, _NOTES, _OFFLOADS = 1 << 20, 8 << 20, 256, 10
_FILE_HEAD = struct.pack("=IHHQII", 0xA1B2C3D4, 2, 4, 0, 1 << 18, 1)
_MARK = 1 << 27  # which the program drops
_TICK_SECONDS = 0.2


class Captures(contextlib.ExitStack):
    def __init__(self, folder: Path, devices: Collection[str]) -> None:
        super().__init__()
        self._loop_in, self._loop_out = bpf.loop_names(devices)
        self._into_loop = self._socket(_VNET_HDR, socket.SO_MARK, _MARK)
        self._from_loop = self._socket(_AUXDATA, _RCVMARK, 1)
        self._taps: dict[socket.socket, tuple[str, list[BinaryIO]]] = {}
        for device in devices:
            tap = self._socket(_VNET_HDR, _TIMESTAMP, 1)
            tap.setsockopt(_SOL_PACKET, _AUXDATA, 1)
            _listen(tap, device)
            paths = [folder / f"{device}_{way}.pcap" for way in ("in", "out")]
            self._taps[tap] = device, [self.enter_context(path.open("wb", buffering=0)) for path in paths]
            for file in self._taps[tap][1]:
                file.write(_FILE_HEAD)
        self._closing = threading.Event()
        thread = threading.Thread(target=self._run, name="captures", daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._closing.set)

    def _socket(self, packet_option: int, option: int, value: int) -> socket.socket:
        made = self.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0))
        made.setsockopt(_SOL_PACKET, packet_option, 1)
        made.setsockopt(socket.SOL_SOCKET, option, value)
        made.setsockopt(socket.SOL_SOCKET, _RCVBUFFORCE, _BUFFER)
        return made

    def _record(self, tap: socket.socket, files: list[BinaryIO]) -> None:
        data, notes, _, (_, _, way, *_) = tap.recvmsg(_LONGEST, _NOTES)
        noted = {kind: value for _, kind, value in notes}
        status, tag, tag_type = struct.unpack("=I12xHH", noted[_AUXDATA])
        tagging = struct.pack("!HH", tag_type, tag) if status & _TAGGED else b""
        is_unfinished = data[0] & 1 or data[1]
        for frame in self._finish(data) if is_unfinished else [data[_OFFLOADS:]]:
            size = len(frame) + len(tagging)
            head = struct.pack("=IIII", *struct.unpack("=qq", noted[_TIMESTAMP]), size, size)
            files[way == socket.PACKET_OUTGOING].write(head + frame[:12] + tagging + frame[12:])

    def _finish(self, data: bytes) -> list[bytes]:
        """The kernel cuts it up, and makes its checksums, on the way round the switch's loop."""
        _listen(self._from_loop, self._loop_out)
        self._ours_from_loop()
        self._into_loop.sendto(data, (self._loop_in, 0))
        select.select([self._from_loop], [], [], _TICK_SECONDS)
        return self._ours_from_loop()

    def _ours_from_loop(self) -> list[bytes]:
        frames = []
        with contextlib.suppress(BlockingIOError):
            while True:
                frame, notes, *_ = self._from_loop.recvmsg(_LONGEST, _NOTES)
                if (socket.SOL_SOCKET, socket.SO_MARK, struct.pack("=I", _MARK)) in notes:
                    frames.append(frame)
        return frames

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.is_set()
            select.select(list(self._taps), [], [], 0 if is_last else _TICK_SECONDS)
            for tap, (device, files) in self._taps.items():
                with contextlib.suppress(OSError):
                    for _ in range(_BUFFER // 512):  # all that can be waiting, but not for ever
                        self._record(tap, files)
                _listen(tap, device)


def _listen(tap: socket.socket, device: str) -> None:
    """Binding again changes nothing, unless the device has been made anew."""
    with contextlib.suppress(OSError):
        tap.bind((device, _EVERY_TYPE))
