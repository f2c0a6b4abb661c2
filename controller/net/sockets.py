"""The host's sockets, by sock_diag(7)."""

import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import TCP

_SOCK_DIAG, _BY_FAMILY, _REQUEST, _DUMP = 4, 20, 1, 0x300
_ESTABLISHED, _TIME_WAIT, _LISTEN = 1, 6, 10
_INFO, _SCALES = 2, 4
_HEADER = struct.Struct("=IHHII")
_ENDS = struct.Struct("!HH16s16s")
_ANSWER_BYTES, _DEVICE, _UID = 72, slice(40, 44), slice(64, 68)
_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_MAPPED = 0xFFFF


class Connection(NamedTuple):
    flow: Flow  # from its initiator
    accepted: bool
    user: int
    device: str  # that it is bound to, if any
    shifts: tuple[int, int] | None  # of the initiator's window, and the responder's


class Sockets:
    """Those of the network namespace in which it is made."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG)

    def close(self) -> None:
        self._socket.close()

    def owner(self, flow: Flow, device: int) -> int | None:
        """The user of the socket that would take this flow's packets, if they came by that device."""
        family, proto, src, sport, dst, dport, _ = flow
        remote, local = (each.to_bytes(4 if family == 4 else 16) for each in (src, dst))
        # TCP is asked from the socket's side, and UDP from the packet's.
        ends = (
            _ENDS.pack(dport, sport, local, remote)
            if proto == TCP
            else _ENDS.pack(sport, dport, remote, local)
        )
        for answer in self._ask(family, proto, 0xFFFFFFFF, ends, device):
            if answer[1] == _TIME_WAIT:
                return self.owner(flow._replace(sport=0), device)
            return int.from_bytes(answer[_UID], "little")
        return None

    def connections(self) -> Iterator[Connection]:
        """The established ones of TCP. One at a listener's port is taken to have come in."""
        states, names = 1 << _ESTABLISHED | 1 << _LISTEN, dict(socket.if_nameindex())
        answers = [(family, each) for family in _FAMILIES for each in self._ask(family, TCP, states)]
        listening = {_ENDS.unpack_from(each, 4)[0] for _, each in answers if each[1] == _LISTEN}
        for family, answer in (each for each in answers if each[1][1] == _ESTABLISHED):
            sport, dport, *ends = _ENDS.unpack_from(answer, 4)
            src, dst = (int.from_bytes(each[: 4 if family == 4 else 16]) for each in ends)
            if src >> 32 == _MAPPED:
                family, src, dst = 4, src & 0xFFFFFFFF, dst & 0xFFFFFFFF
            flow, accepted = Flow(family, TCP, src, sport, dst, dport), sport in listening
            options, both = _attribute(answer, _INFO)[5:7]
            theirs, ours = both & 15, both >> 4
            shifts = None if not options & _SCALES else (theirs, ours) if accepted else (ours, theirs)
            user = int.from_bytes(answer[_UID], "little")
            device = names.get(int.from_bytes(answer[_DEVICE], "little"), "")
            yield Connection(flow.reverse() if accepted else flow, accepted, user, device, shifts)

    def _ask(
        self, family: int, proto: int, states: int, ends: bytes = b"", device: int = 0
    ) -> Iterator[bytes]:
        """About one socket, or without `ends` about all."""
        request = struct.pack(
            "=BBBxI36sIq", _FAMILIES[family], proto, 1 << _INFO - 1, states, ends, device, -1
        )
        flags = _REQUEST if ends else _REQUEST | _DUMP
        self._socket.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, flags, 0, 0) + request)
        while True:
            data = self._socket.recv(1 << 16)
            while data:
                size, kind, *_ = _HEADER.unpack_from(data)
                if kind != _BY_FAMILY:
                    return
                yield data[_HEADER.size : size]
                data = data[size + -size % 4 :]
            if ends:
                return


def _attribute(answer: bytes, wanted: int) -> bytes:
    at = _ANSWER_BYTES
    while True:
        size, kind = struct.unpack_from("=HH", answer, at)
        if kind == wanted:
            return answer[at + 4 : at + size]
        at += size + -size % 4
