"""The engine inside a Python process: frames come from memory, and time is whatever the caller says."""

import ctypes
from collections.abc import Iterable
from typing import Self

from finsy.proto import p4i, p4r

from p4pf.engine import native
from p4pf.engine.dataplane import Dataplane
from p4pf.engine.errors import EngineError
from p4pf.engine.p4runtime import batches
from p4pf.engine.p4runtime.device import Device
from p4pf.engine.p4runtime.server import Server


class Switch:
    """Needs no sockets and no root. Any thread may call it."""

    _plane = Dataplane

    def __init__(self, *, cpu_port: int = 255, device_id: int = 0, seed: int | None = None) -> None:
        self._clock = ctypes.c_uint64(0)
        self._dataplane = self._plane(cpu_port, seed, self._clock)
        self._device = Device(device_id, self._dataplane)
        self._server: Server | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None

    def load(self, program: bytes, p4info: p4i.P4Info, cookie: int = 0) -> None:
        """Starts p4c's JSON with empty tables and registers."""
        config = p4r.ForwardingPipelineConfig(p4info=p4info, p4_device_config=program)
        config.cookie.cookie = cookie
        self._device.load(config)

    def write(self, updates: Iterable[p4r.Update] | bytes) -> None:
        """Applies what it can, then raises WriteError if any update failed. Bytes are a WriteRequest."""
        self._device.pipeline.write(
            batches.parse(updates)[1] if isinstance(updates, bytes) else list(updates)
        )

    def read(self, entity: p4r.Entity) -> list[p4r.Entity]:
        return list(self._device.pipeline.read(entity))

    def set_clock(self, microseconds: int) -> None:
        """The clock starts at 0 and moves only here."""
        self._clock.value = microseconds

    def inject(self, port: int, frame: bytes) -> list[tuple[int, bytes]]:
        """Runs one frame, and returns each (port, frame) that comes out, the CPU port's too."""
        if not 0 <= port < native.DROP_PORT or not 0 < len(frame) <= native.MAX_FRAME:
            raise EngineError(
                f"a frame needs a port below {native.DROP_PORT} and 1 to {native.MAX_FRAME} bytes"
            )
        return self._dataplane.inject(port, bytes(frame))

    def counted(self) -> list[tuple[str, int]]:
        """The name and index of each counter cell that the last frame added to, in order, up to 32."""
        names, counted = self._device.pipeline.counter_names, self._dataplane.counted
        return [(names[cell >> 32], cell & 0xFFFFFFFF) for cell in counted.cells[: counted.total]]

    def serve(self, address: str = "127.0.0.1:0") -> str:
        """Also serves P4Runtime, on loopback or `unix:PATH`, and returns the address to connect to."""
        self.close()
        self._server = Server(self._device, address)
        self._server.start()
        return self._server.address

    def drain(self, timeout: float = 0) -> list[tuple[int, bytes]]:
        """What packet-outs have sent to other ports. Waits up to `timeout` seconds for the first."""
        return self._dataplane.drain(timeout)
