"""The controller's link, to an engine in this process instead of over gRPC."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from finsy.proto import p4r

from p4pf import engine
from p4pf.common.ports import UP, PortStatus
from p4pf.compiler.entries import Update
from p4pf.compiler.network import CPU_PORT
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.link import Link
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.wire import Op

Cells = list[tuple[str, int]]


class DirectLink(Link):
    """Everything sent takes effect at once. It keeps what frames did until its owner collects that."""

    def __init__(self, switch: engine.Switch, pipeline: Pipeline) -> None:
        # Link's own constructor would open a channel.
        self.address = "the embedded engine"
        self.pipeline = pipeline
        self.instance = 0
        self.sent: list[tuple[int, bytes]] = []  # by the ports
        self.runs: list[Cells] = []  # what each trip through the pipeline counted
        self.punted = 0  # bytes
        self._switch = switch
        self._inbox: deque[bytes] = deque()
        self._posted = asyncio.Event()

    async def ports(self) -> dict[int, PortStatus]:
        return dict.fromkeys(range(CPU_PORT), PortStatus("", UP))

    async def find_pipeline(self) -> bool:
        return False

    async def set_pipeline(self) -> None:
        self._switch.load(self.pipeline.program, self.pipeline.p4info)

    @property
    def has_mail(self) -> bool:
        return bool(self._inbox)

    def receive(self, port: int, frame: bytes) -> None:
        """Run a frame through the pipeline as if it had arrived on a port."""
        is_packet = port != CPU_PORT or frame[0] == Op.RECEIVE
        for out_port, payload in self._switch.inject(port, frame):
            if out_port == CPU_PORT:
                self.punted += is_packet * (256 + len(payload))
                self._inbox.append(payload)
                self._posted.set()
            else:
                self.sent.append((out_port, payload))
        if is_packet:
            self.runs.append(self._switch.counted())

    def send(self, payload: bytes) -> None:
        self.receive(CPU_PORT, payload)

    async def run_sender(self) -> None:
        """`send` leaves nothing to do."""

    async def run_receiver(self, deliver: Callable[[bytes], None]) -> None:
        while True:
            await self._posted.wait()
            self._posted.clear()
            while self._inbox:
                deliver(self._inbox.popleft())

    def _request(self) -> p4r.WriteRequest:
        return p4r.WriteRequest()

    async def _write(self, request: p4r.WriteRequest, start: int = 0, updates: Sequence[Update] = ()) -> None:
        try:
            self._switch.write(request.updates)
        except engine.WriteError as error:
            codes = enumerate((each.canonical_code for each in error.errors), start)
            failed = {place: code for place, code in codes if code}
            raise WriteError(f"the switch refused a write: {error}", failed) from None

    async def read(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[p4r.Entity]:
        for wanted in entities:
            for entity in self._switch.read(wanted):
                yield entity
