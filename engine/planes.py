"""What the P4Runtime server needs of a switch, be it the embedded engine or the kernel."""

import json
from abc import ABC, abstractmethod

from finsy.proto import p4r

from p4pf.engine import native
from p4pf.engine.errors import EngineError
from p4pf.engine.translate.layout import Layout

CLONE_SESSIONS = 1 << 15
CLONE_SESSION_SIZE = 512


class Memory(ABC):
    """A compiled program's state. A command's target is one of these addresses, or in an array at one."""

    objects: list[int]  # by slot
    sessions: int

    @abstractmethod
    def execute(self, commands: bytes) -> bytearray:
        """Runs commands in order, and returns them with their answers filled in."""

    @abstractmethod
    def install(self) -> None:
        """Makes it the program that forwards, between two packets."""

    def query(self, op: native.Op, target: int, body: bytes) -> bytes | None:
        """The body that one command leaves, or None if it failed."""
        answer = self.execute(native.command(op, target, body))
        return None if answer[native.OUTCOME_OFFSET] else bytes(answer[native.COMMAND_HEAD.size :])


class Plane(ABC):
    def lay_out(self, program: bytes) -> Layout:
        return Layout(json.loads(program))

    @abstractmethod
    def prepare(self, config: p4r.ForwardingPipelineConfig, layout: Layout) -> Memory:
        """Compiles a program, and gives it empty tables and registers."""

    @abstractmethod
    def ping(self) -> None:
        """Returns once it is sure that packets are being served."""

    @abstractmethod
    def packet_out(self, frame: bytes) -> None: ...

    @abstractmethod
    def listen(self, listener: int) -> None:
        """Names who may take packet-ins, or nobody with 0. An earlier listener's `take` returns."""

    @abstractmethod
    def take(self, listener: int) -> list[bytes]:
        """Waits for packet-ins. The result is empty if this is no longer the listener."""


def check_ports(cpu_port: int, ports: list[tuple[int, str]]) -> None:
    if not 0 <= cpu_port < native.DROP_PORT:
        raise EngineError(f"the CPU port must be between 0 and {native.DROP_PORT - 1}")
    for place, (number, device) in enumerate(ports):
        if not 0 <= number < native.DROP_PORT or number == cpu_port:
            raise EngineError(f"port {number}: must be below {native.DROP_PORT}, and not the CPU port")
        if any(number == other or device == name for other, name in ports[:place]):
            raise EngineError(f"{number}@{device}: a port or device may be given only once")
