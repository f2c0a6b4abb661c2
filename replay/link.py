"""The controller's link, to an engine in this process instead of over gRPC."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from finsy.proto import p4r

from p4pf import engine
from p4pf.common.ports import UP, PortStatus
from p4pf.controller.switch.link import Link
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import CPU_PORT, INJECTION_BYTES, Injection, Op

Cells = list[tuple[str, int]]
MEMBER = "member"
"""Stands among a run's counters, with the member of a bridge that the controller sent the packet back for."""


class DirectLink(Link):
    """Everything sent takes effect at once. It keeps what frames did until its owner collects that."""

    def __init__(self, switch: engine.Switch, pipeline: Pipeline) -> None:
        super().__init__("the embedded engine", pipeline)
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
            if port == CPU_PORT and (
                way := Injection.unpack(int.from_bytes(frame[:INJECTION_BYTES])).crossing.way
            ):
                self.runs[-1].append((MEMBER, way))
        elif frame[0] == Op.TRANSMIT and self.runs:
            # The outbound `ether` rules meet it only now.
            self.runs[-1] += self._switch.counted()

    def send(self, payload: bytes) -> None:
        self.receive(CPU_PORT, payload)

    async def run(self, deliver: Callable[[bytes], None]) -> None:
        while True:
            await self._posted.wait()
            self._posted.clear()
            while self._inbox:
                deliver(self._inbox.popleft())

    async def is_elastic(self) -> bool:
        return True

    async def submit(self, updates: bytes) -> dict[int, p4r.Error]:
        try:
            self._switch.write(updates)
        except engine.WriteError as error:
            return {place: each for place, each in enumerate(error.errors) if each.canonical_code}
        return {}

    async def read(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[p4r.Entity]:
        for wanted in entities:
            for entity in self._switch.read(wanted):
                yield entity
