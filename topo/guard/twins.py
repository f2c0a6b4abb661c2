"""Guards a host behind the switch. Its twins of the links are ports already.

Any other device that it makes, such as a VPN's, is shunted through a spare pair of ports: what arrives
enters the switch by one, and what Linux sends on it by the other. Four small programs at tc do that.
"""

import os
import struct
from collections.abc import Collection, Mapping, Sequence

from p4pf.common import bpf
from p4pf.common.errors import SetupError
from p4pf.common.netlink import Link
from p4pf.p4src.generated.layout import HOST_SIDE
from p4pf.topo.guard import hooks, uppers
from p4pf.topo.guard.keeper import Guard
from p4pf.topo.twins import spare_end

# eBPF's operations, helpers and verdicts, and places in `struct __sk_buff`.
_SET, _COPY, _ADD, _LOAD, _STORE, _STORE16 = 0xB7, 0xBF, 0x07, 0x61, 0x63, 0x6B
_IF_SAME, _IF_OTHER, _CALL, _EXIT = 0x15, 0x55, 0x85, 0x95
_STORE_BYTES, _REDIRECT, _CHANGE_HEAD = 9, 23, 43
_GO_ON, _DROP = -1, 2
_MARK, _PROTOCOL = 8, 16


def _op(code: int, to: int = 0, source: int = 0, offset: int = 0, value: int = 0) -> bytes:
    return struct.pack("<BBhi", code, source << 4 | to, offset, value)


def _set(register: int, value: int) -> bytes:
    return _op(_SET, register, value=value)


def _end(verdict: int) -> bytes:
    return _set(0, verdict) + _op(_EXIT)


def _redirect(device: int, to_ingress: bool = False) -> bytes:
    return _set(1, device) + _set(2, to_ingress) + _op(_CALL, value=_REDIRECT) + _op(_EXIT)


def _divert(spare: int, is_headerless: bool) -> bytes:
    """On the device: send a frame to the switch, with an Ethernet header, unless it comes from there."""
    code = _op(_COPY, 6, 1) + _op(_LOAD, 2, 6, _MARK) + _op(_IF_OTHER, 2, offset=4, value=bpf.MARK)
    code += _set(2, 0) + _op(_STORE, 6, 2, _MARK) + _end(_GO_ON)
    if is_headerless:
        code += (
            _set(2, 14) + _set(3, 0) + _op(_CALL, value=_CHANGE_HEAD) + _op(_IF_SAME, offset=2) + _end(_DROP)
        )
        code += _op(_LOAD, 2, 6, _PROTOCOL) + _op(_STORE16, 10, 2, -2) + _op(_COPY, 1, 6) + _set(2, 12)
        code += (
            _op(_COPY, 3, 10)
            + _op(_ADD, 3, value=-2)
            + _set(4, 2)
            + _set(5, 0)
            + _op(_CALL, value=_STORE_BYTES)
        )
    return code + _redirect(spare)


def _return(device: int, to_ingress: bool) -> bytes:
    """On a spare link: let a frame from the switch go on."""
    return _set(2, bpf.MARK) + _op(_STORE, 1, 2, _MARK) + _redirect(device, to_ingress)


class TwinGuard(Guard):
    def __init__(self, namespace: str, twins: Mapping[str, int], spares: Sequence[int]) -> None:
        """`twins` has the port of each by its name."""
        super().__init__(namespace, spares)
        self._twins = twins
        self._programs: dict[int, dict[bytes, int]] = {port: {} for port in spares}  # by their code

    def _prepare(self, links: list[Link]) -> dict[int, int]:
        twins = {link.number: self._twins[link.name] for link in links if link.name in self._twins}
        return twins | {
            link.number: twins[link.parent]
            for link in links
            if link.vlan and link.parent in twins and not link.bridge
        }

    def _take(self, link: Link, port: int, links: list[Link]) -> None:
        if cause := bpf.obstacle():
            raise SetupError(cause)
        if base := uppers.base(link, links):
            raise SetupError(f"behind a switch, its frames can't be told from those of {base[0].name}")
        by_name = {each.name: each for each in links}
        for hook, side in ((bpf.INGRESS, 0), (bpf.EGRESS, HOST_SIDE)):
            if (spare := by_name.get(spare_end(port + side))) is None:
                raise SetupError("the host lacks its spare links; run `p4pf host up` again")
            hooks.attach(spare, bpf.INGRESS, self._load(port, _return(link.number, to_ingress=bool(side))))
            hooks.attach(link, hook, self._load(port, _divert(spare.number, link.mac is None)))

    def _load(self, port: int, code: bytes) -> int:
        if code not in self._programs[port]:
            self._programs[port][code] = bpf.load("p4pf_shunt", code)
        return self._programs[port][code]

    def _attached(self, port: int) -> Collection[int]:
        return set(map(bpf.program_id, self._programs[port].values()))

    def _give_back(self, index: int, port: int) -> None:
        if self._programs[port]:
            super()._give_back(index, port)
        while self._programs[port]:
            os.close(self._programs[port].popitem()[1])
