"""The running C engine: its ports, its thread and its queues."""

import collections
import ctypes
import errno
import os
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

from finsy.proto import p4r

from p4pf.engine import native
from p4pf.engine.errors import EngineError
from p4pf.engine.memory import EngineMemory
from p4pf.engine.planes import Plane, check_ports
from p4pf.engine.translate.layout import Layout

_UNDRAINED_FRAMES = 1 << 16


@dataclass
class _Port:
    number: int
    device: str
    handle: int


class Dataplane(Plane):
    """Until `start`, packets and commands run on the caller's thread, one caller at a time."""

    fast = True  # whether the C compiler optimizes

    def __init__(self, cpu_port: int, seed: int | None, clock: ctypes.c_uint64 | None) -> None:
        check_ports(cpu_port, [])
        self.cpu_port = cpu_port
        self._c = native.runtime()
        self._clock = clock  # C reads it, so it must live as long as this does
        seed = int.from_bytes(os.urandom(8)) if seed is None else seed
        self._handle = self._c.engine_new(cpu_port, seed, None if clock is None else ctypes.addressof(clock))
        if not self._handle:
            raise EngineError("out of memory")
        weakref.finalize(self, self._c.engine_free, self._handle).atexit = False
        self.counted: native.Counted = self._c.engine_counted(self._handle).contents
        self._lock = threading.Lock()
        self._threaded = False
        self._ports: list[_Port] = []
        self._undrained: collections.deque[tuple[int, bytes]] = collections.deque(maxlen=_UNDRAINED_FRAMES)
        self._sent = threading.Condition()

    def add_port(self, number: int, device: str, captures: Path | None = None, mark: int = 0) -> None:
        """The port carries nothing until `attach_ports`."""
        handle = self._c.engine_add_port(self._handle, number, mark)
        if not handle:
            code = ctypes.get_errno()
            cause = "opening it needs root, or CAP_NET_RAW" if code == errno.EPERM else os.strerror(code)
            raise EngineError(f"device {device}: {cause}")
        self._ports.append(_Port(number, device, handle))
        if captures is not None:
            paths = [os.fsencode(captures / f"{device}_{way}.pcap") for way in ("in", "out")]
            if code := self._c.engine_capture(handle, *paths):
                raise EngineError(f"cannot write captures in {captures}: {os.strerror(code)}")

    def attach_ports(self) -> list[str]:
        """Binds each port to the device that has its name now. Returns a cause for each that has none."""
        faults = []
        for port in self._ports:
            if code := self._c.port_attach(port.handle, os.fsencode(port.device)):
                cause = "not an Ethernet device" if code == errno.EMEDIUMTYPE else os.strerror(code)
                faults.append(f"device {port.device}: {cause}")
        return faults

    def start(self) -> None:
        with self._lock:
            if code := self._c.forwarder_start(self._handle):
                raise EngineError(f"cannot start the forwarding thread: {os.strerror(code)}")
            self._threaded = True

    def stop(self) -> None:
        with self._lock:
            self._c.forwarder_stop(self._handle)
            self._threaded = False

    def prepare(self, config: p4r.ForwardingPipelineConfig, layout: Layout) -> EngineMemory:
        return EngineMemory(layout, self._execute, self._install, self.fast)

    def _execute(self, commands: bytes) -> bytearray:
        buffer = bytearray(commands)
        if buffer:
            first = ctypes.c_char.from_buffer(buffer)
            with self._lock:
                self._c.engine_execute(self._handle, ctypes.addressof(first), len(buffer))
        return buffer

    def ping(self) -> None:
        self._execute(native.command(native.Op.LOAD, self._c.engine_pipeline(self._handle), bytes(8)))

    def _install(self, memory: EngineMemory) -> None:
        address = memory.pipeline.to_bytes(8, "little")
        self._execute(native.command(native.Op.STORE, self._c.engine_pipeline(self._handle), address))

    def inject(self, port: int, frame: bytes) -> list[tuple[int, bytes]]:
        with self._lock:
            assert not self._threaded
            output: native.Frames = self._c.engine_inject(self._handle, port, frame, len(frame)).contents
            return output.unpack()

    def packet_out(self, frame: bytes) -> None:
        if self._threaded:
            self._c.engine_packet_out(self._handle, frame, len(frame))
            return
        # Held throughout, so that whoever gets this packet's answer also finds its frames in `drain`.
        with self._sent:
            self._undrained.extend(
                sent for sent in self.inject(self.cpu_port, frame) if sent[0] != self.cpu_port
            )
            self._sent.notify_all()

    def drain(self, timeout: float) -> list[tuple[int, bytes]]:
        with self._sent:
            self._sent.wait_for(lambda: self._undrained, timeout)
            frames = list(self._undrained)
            self._undrained.clear()
        return frames

    def listen(self, listener: int) -> None:
        self._c.engine_listen(self._handle, listener)

    def take(self, listener: int) -> list[bytes]:
        taken = native.Frames()
        self._c.engine_take(self._handle, listener, taken)
        frames = [frame for _, frame in taken.unpack()]
        self._c.engine_release(taken)
        return frames

    def report(self) -> list[str]:
        lines = []
        for port in self._ports:
            ring_drops = self._c.port_ring_drops(port.handle)
            received, sent, cut, refused, resets = self._c.port_counts(port.handle).contents
            lines.append(
                f"port {port.number} ({port.device}): received {received}, sent {sent}, "
                f"receive drops {ring_drops + cut}, send drops {refused}"
                + (f", ring resets {resets}" if resets else "")
            )
        return [
            *lines,
            f"port {self.cpu_port} (cpu): packet-in drops {self._c.engine_packet_in_drops(self._handle)}",
        ]
