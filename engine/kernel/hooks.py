"""Keeps one program attached to the ports' devices, and to the switch's loop (see ebpf/offloads.h)."""

import contextlib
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
    def __init__(self, devices: Mapping[int, str], guards: bool = False) -> None:
        """`devices` is by port. A switch that `guards` has none: topo/guard/ attaches its programs."""
        self.devices, self.guards = devices, guards
        self._names = bpf.GUARDED if guards else devices.values()
        self._loop_in, self.loop = bpf.loop_names(self._names)
        self.program: Program | None = None
        self._held: dict[int, int] = {}  # the devices that are ports now, by port
        self._mending = threading.Lock()

    def left_behind(self) -> int:
        """The id of the program of a switch that has died on these ports, or 0. Any other is removed."""
        number = bpf.attached(_number(self.loop))
        bpf.evict(self._names, spared=number)
        return number

    def leaving(self) -> int:
        """The id of that switch's second program, or 0."""
        return bpf.attached(_number(self._loop_in))

    def rehearse(self, program: Program) -> None:
        """Fails if the program can't be attached. With its tables empty, it passes nothing meanwhile."""
        self._set_up_loop()
        for name in (self._loop_in, *self.devices.values()):
            if (device := _number(name)) and not bpf.attached(device):
                _attach(name, device, program)
                bpf.detach(device)

    def hold(self, program: Program) -> None:
        if earlier := bpf.attached(_number(self.loop)):
            bpf.Gate(program.id).write(bpf.Gate(earlier).read())
        self.program = program
        self.mend(thoroughly=True)

    def mend(self, thoroughly: bool = False) -> list[str]:
        """Follows each device's name. Returns a cause for each port that does not work."""
        with self._mending:
            faults, found = [], {}
            for port, name in self.devices.items():
                try:
                    found[port] = (
                        self._held[port] if self._held.get(port) == _number(name) else _ethernet(name)
                    )
                except OSError as error:
                    faults.append(f"device {name}: {error.strerror}")
            if not self.program:
                return faults
            if thoroughly or not _number(self.loop):
                self._set_up_loop()
            self._tell(self.program, found)
            for port, device in found.items():
                try:
                    if bpf.attached(device) != self.program.id:
                        _attach(self.devices[port], device, self.program)
                        # As a flag, and not by a socket, so that it too outlives this process.
                        run_tool("ip", "link", "set", "dev", self.devices[port], "promisc", "on")
                except SetupError as error:
                    faults.append(str(error))
            return faults

    def _tell(self, program: Program, found: dict[int, int]) -> None:
        shared = program.shared
        shared.loop_in, shared.loop_out = _number(self._loop_in), _number(self.loop)
        for place, port in enumerate(self.devices):
            shared.devices[port] = found.get(port, 0)
            shared.ports[place] = port << 32 | found.get(port, 0)
        shared.port_count = len(self.devices)
        for device in set(self._held.values()) - set(found.values()):
            bpf.detach(device)
        self._held = found
        if program.leaving and bpf.attached(shared.loop_in) != bpf.program_id(program.leaving):
            bpf.attach(shared.loop_in, bpf.INGRESS, program.leaving)  # where nothing arrives
        for hook in (bpf.INGRESS, bpf.EGRESS):
            if bpf.attached(shared.loop_out, hook) != program.id:
                bpf.attach(shared.loop_out, hook, program.descriptor)

    def _set_up_loop(self) -> None:
        if not _number(self.loop):
            ends = [("name", name, "mtu", _LOOP_MTU) for name in (self._loop_in, self.loop)]
            run_tool("ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1])
        run_tool("ethtool", "-K", self._loop_in, "tx", "off")
        for name in (self._loop_in, self.loop):
            with contextlib.suppress(OSError):
                Path("/proc/sys/net/ipv6/conf", name, "disable_ipv6").write_text("1")
            run_tool("ip", "link", "set", name, "arp", "off", "up")

    def release(self) -> None:
        with self._mending:
            self.program = None
            if not self.guards:
                bpf.evict(self._names)


def _attach(name: str, device: int, program: Program) -> None:
    try:
        bpf.attach(device, bpf.INGRESS, program.descriptor)
    except OSError as error:
        raise SetupError(
            f"cannot add a tc filter to {name} ({error.strerror}): "
            "it takes the modules cls_bpf and sch_ingress, and no other filter of priority 1"
        ) from None


def _ethernet(name: str) -> int:
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as probe:
        probe.bind((name, 0))
        if probe.getsockname()[3] != _ETHERNET:
            raise OSError(0, "not an Ethernet device")
    return socket.if_nametoindex(name)
