"""The payloads of packet-ins and packet-outs. p4src/layout.p4 has their layouts."""

from __future__ import annotations

from typing import NamedTuple

from p4pf.controller.ethernet import ETHER_TYPES, link_header
from p4pf.p4src.generated import layout
from p4pf.p4src.generated.layout import (
    Command,
    Crossing,
    Inject,
    Injection,
    Op,
    Policy,
    PuntHeader,
    Record,
    Status,
    Transmit,
)

_BODY_BYTES = dict.fromkeys((Op.READ, Op.FIND, Op.WRITE, Op.UPDATE, Op.KILL), layout.RECORD_BYTES)
_BODY_BYTES |= {Op.POLL: layout.POLL_BYTES, Op.PAGE: layout.PAGE * layout.RECORD_BYTES}


class Marks(NamedTuple):
    """What a frame takes along that the controller sends for the pipeline: for `ether` rules, and queues."""

    tag: int = 0
    priority: int = 0


class Punt(PuntHeader):
    """A packet from the switch."""

    frame: bytes  # as it arrived, except for TRANSMIT and LOCAL: those are rewritten

    @classmethod
    def parse(cls, data: bytes) -> Punt:
        punt = cls._make(PuntHeader.unpack(int.from_bytes(data[: layout.PUNT_HEADER_BYTES])))
        punt.frame = data[layout.PUNT_HEADER_BYTES :]
        return punt

    @property
    def from_host(self) -> bool:
        """Whether it came by the host's side of a link."""
        return self.crossing.port >= layout.HOST_SIDE

    @property
    def marks(self) -> Marks:
        return Marks(self.outbound.tag or self.inbound.tag or self.crossing.tag, self.priority)

    def framing(self, ip: bytes) -> bytes:
        """Another packet behind this one's Ethernet header."""
        return self.frame[: link_header(self.frame)[2] - 2] + ETHER_TYPES[ip[0] >> 4].to_bytes(2) + ip


class Decision(NamedTuple):
    """The evaluator's word on a packet, which the pipeline takes in place of its own rules."""

    inbound: Policy
    outbound: Policy
    via: int = 0
    gateway: int = 0  # aligned
    rtable: int = 0


def inject_header(
    iface: int, flags: Inject, bank: int, fragment_size: int, crossing: Crossing, decision: Decision | None
) -> bytes:
    flags = flags | Inject.DECIDED if decision else flags
    header = Injection(Op.RECEIVE, flags, bank, iface, fragment_size, crossing, *(decision or ()))
    return header.pack().to_bytes(layout.INJECTION_BYTES)


def transmit_header(port: int, iface: int = layout.IFACE_NONE, marks: Marks = Marks()) -> bytes:  # noqa: B008
    return Transmit(Op.TRANSMIT, port, iface, *marks).pack().to_bytes(layout.TRANSMIT_BYTES)


def order(command: Command, body: int = 0) -> bytes:
    """`body` is a packed poll or record, or cells. An answer can be no longer than its command."""
    size = _BODY_BYTES.get(command.op, layout.CELLS_BYTES)
    return command.pack().to_bytes(layout.COMMAND_BYTES) + (body.to_bytes(size) if body else bytes(size))


class Answer(NamedTuple):
    status: Status
    serial: int
    slot: int
    now: int
    data: bytes
    repeated: bool = False  # its command was sent again, and may yet be carried out again

    @classmethod
    def parse(cls, data: bytes) -> Answer:
        command = Command.unpack(int.from_bytes(data[: layout.COMMAND_BYTES]))
        return cls(command.status, command.serial, command.slot, command.now, data[layout.COMMAND_BYTES :])

    @property
    def body(self) -> int:
        return int.from_bytes(self.data)

    @property
    def record(self) -> Record:
        return Record.unpack(self.body)
