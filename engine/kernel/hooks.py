"""Keeps one program attached to the ports' devices, and to the switch's loop (see ebpf/offloads.h)."""

import contextlib
import hashlib
import os
import socket
import threading
from collections.abc import Mapping
from pathlib import Path

from p4pf.common import bpf
from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool
from p4pf.engine.kernel.program import Program

_ETHERNET = 1
_LOOP_MTU = "65535"


def _number(device: str) -> int:
    try:
        return socket.if_nametoindex(device)
    except OSError:
        return 0


class Hooks:
    def __init__(self, devices: Mapping[int, str]) -> None:
        """`devices` is by port. They name the loop, so that the next process with the same ones finds it."""
        self.devices = devices
        name = hashlib.sha256(repr(sorted(devices.items()) or os.getpid()).encode()).hexdigest()[:9]
        self._loop_in, self.loop = f"{bpf.LOOP_PREFIX}{name}i", f"{bpf.LOOP_PREFIX}{name}o"
        self.program: Program | None = None
        self._held: dict[int, int] = {}  # the devices that are ports now, by port
        self._mending = threading.Lock()

    def left_behind(self) -> int:
        """The id of the program of a switch that has died on these ports, or 0. Any other is removed."""
        number = bpf.attached(_number(self.loop))
        bpf.evict(self.devices.values(), spared=number)
        return number

    def rehearse(self, program: Program) -> None:
        """Fails if this kernel lacks veth or tc's eBPF filter."""
        if not _number(self.loop):
            self._make_loop()
        try:
            bpf.attach(_number(self._loop_in), bpf.INGRESS, program.descriptor)
        except OSError as error:
            raise SetupError(
                f"cannot add a tc filter, which takes cls_bpf and sch_ingress: {error.strerror}"
            ) from None
        bpf.detach(_number(self._loop_in))

    def hold(self, program: Program) -> None:
        self.program = program
        self.mend()

    def mend(self) -> list[str]:
        """Follows each device's name. Returns a cause for each port that has no device."""
        with self._mending:
            faults, found = [], {}
            for port, name in self.devices.items():
                try:
                    number = _number(name)
                    found[port] = number if number == self._held.get(port) else _ethernet(name)
                except OSError as error:
                    faults.append(f"device {name}: {error.strerror}")
            if self.program:
                self._attach(self.program, found)
            return faults

    def _attach(self, program: Program, found: dict[int, int]) -> None:
        if not _number(self.loop):
            self._make_loop()
        shared = program.shared
        shared.loop_in, shared.loop_out = _number(self._loop_in), _number(self.loop)
        for place, port in enumerate(self.devices):
            shared.devices[port] = found.get(port, 0)
            shared.ports[place] = port << 32 | found.get(port, 0)
        shared.port_count = len(self.devices)
        for device in set(self._held.values()) - set(found.values()):
            bpf.detach(device)
        self._held = found
        for hook in (bpf.INGRESS, bpf.EGRESS):
            if bpf.attached(shared.loop_out, hook) != program.id:
                bpf.attach(shared.loop_out, hook, program.descriptor)
        for device in found.values():
            if bpf.attached(device) != program.id:
                try:
                    bpf.attach(device, bpf.INGRESS, program.descriptor)
                except OSError as error:
                    with contextlib.suppress(OSError):  # unless it has just gone
                        name = socket.if_indextoname(device)
                        raise SetupError(f"cannot add a tc filter to {name}: {error.strerror}") from None

    def _make_loop(self) -> None:
        ends = [("name", name, "mtu", _LOOP_MTU) for name in (self._loop_in, self.loop)]
        run_tool("ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1])
        run_tool("ethtool", "-K", self._loop_in, "tx", "off")
        for name in (self._loop_in, self.loop):
            with contextlib.suppress(FileNotFoundError):
                Path("/proc/sys/net/ipv6/conf", name, "disable_ipv6").write_text("1")
            run_tool("ip", "link", "set", name, "arp", "off", "up")

    def release(self) -> None:
        with self._mending:
            self.program = None
            for device in {*self._held.values(), *map(_number, self.devices.values())} - {0}:
                bpf.detach(device)
            if _number(self.loop):
                run_tool("ip", "link", "delete", self.loop)


def _ethernet(name: str) -> int:
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as probe:
        probe.bind((name, 0))
        if probe.getsockname()[3] != _ETHERNET:
            raise OSError(0, "not an Ethernet device")
    return socket.if_nametoindex(name)
