"""What the P4Runtime server needs of a switch, be it the embedded engine or the kernel."""

import json
from abc import ABC, abstractmethod

from finsy.proto import p4i, p4r

from p4pf.common.table_entries import elastic_size
from p4pf.engine import native
from p4pf.engine.errors import EngineError
from p4pf.engine.translate.layout import Layout

CLONE_SESSIONS = 1 << 15
CLONE_SESSION_SIZE = 1024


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


def elastic_sizes(p4info: p4i.P4Info) -> dict[str, int]:
    """Of the exact and prefix tables that have the annotation, by name."""
    plain = {p4i.MatchField.EXACT, p4i.MatchField.LPM}
    tables = (each for each in p4info.tables if {field.match_type for field in each.match_fields} <= plain)
    return {each.preamble.name: size for each in tables if (size := elastic_size(each.preamble.annotations))}


def stretched(program: bytes, p4info: p4i.P4Info) -> Layout:
    """p4c's JSON drops `@elastic`, so this takes it from the P4Info."""
    tree, sizes = json.loads(program), elastic_sizes(p4info)
    for table in (table for control in tree["pipelines"] for table in control["tables"]):
        if table["name"] in sizes:
            table["elastic_size"] = sizes[table["name"]]
    return Layout(tree)


class Plane(ABC):
    def lay_out(self, config: p4r.ForwardingPipelineConfig) -> Layout:
        return stretched(config.p4_device_config, config.p4info)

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
