"""Empties the program's ring: packet-ins wait for a listener, and frames for ports are sent."""

import ctypes
import os
import select
import struct
import threading
from collections.abc import Callable

from p4pf.common import bpf
from p4pf.engine.kernel.program import Program

# Bounds in bytes, as in the engine: forwarding never waits for a client, and answers get extra room.
_QUEUE, _QUEUE_FOR_ANSWERS = 2 << 20, 6 << 20
_HEAD = struct.Struct("<H?xI")
Deliver = Callable[[int, bytes, bool, int], None]


class PacketIns:
    def __init__(self) -> None:
        self.drops = 0
        self._changed = threading.Condition()
        self._listener = 0
        self._frames: list[bytes] = []
        self._size = 0

    def put(self, frame: bytes, is_answer: bool) -> None:
        with self._changed:
            if not self._listener or self._size >= (_QUEUE_FOR_ANSWERS if is_answer else _QUEUE):
                self.drops += 1
                return
            self._frames.append(frame)
            self._size += len(frame)
            self._changed.notify_all()

    def listen(self, listener: int) -> None:
        with self._changed:
            self._listener = listener
            if not listener:
                self._frames, self._size = [], 0
            self._changed.notify_all()

    def take(self, listener: int) -> list[bytes]:
        with self._changed:
            self._changed.wait_for(lambda: self._frames or self._listener != listener)
            if self._listener != listener:
                return []
            frames, self._frames, self._size = self._frames, [], 0
            return frames


class Ring:
    """Calls `deliver` in order: port, frame, whether a packet-out has caused it, and priority."""

    def __init__(self, program: Program, deliver: Deliver) -> None:
        self._program = program  # it owns the descriptor
        self._deliver: Deliver = lambda *_: None
        self._sample = bpf.Sample(self._on_record)
        self._reading = threading.Lock()
        self._handle = bpf.library().ring_buffer__new(
            program.maps["ring"].descriptor, self._sample, None, None
        )
        if not self._handle:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.empty()  # of what has waited for a process that died
        self._deliver = deliver
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._watch, name="ring", daemon=True)
        self._thread.start()

    def empty(self) -> None:
        with self._reading:
            if self._handle:
                bpf.library().ring_buffer__consume(self._handle)

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join()
        os.close(self._closing)
        with self._reading:
            bpf.library().ring_buffer__free(self._handle)
            self._handle = None
        del self._program  # now, and not whenever cycles are collected: it has hundreds of megabytes

    def _on_record(self, _context: int, address: int, size: int) -> int:
        record = ctypes.string_at(address, size)
        port, is_answer, priority = _HEAD.unpack_from(record)
        self._deliver(port, record[_HEAD.size :], is_answer, priority)
        return 0

    def _watch(self) -> None:
        poller = select.poll()
        for descriptor in (self._closing, self._program.maps["ring"].descriptor):
            poller.register(descriptor, select.POLLIN)
        while self._closing not in dict(poller.poll()):
            self.empty()
