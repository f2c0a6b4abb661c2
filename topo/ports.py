"""Keeps a switch's devices: ours alone, sealed, and taken back when they are made again."""

import contextlib
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from p4pf.common import bpf, netlink
from p4pf.common.errors import SetupError
from p4pf.common.ports import UP, PortStatus
from p4pf.topo import seal
from p4pf.topo.bmv2 import Cable
from p4pf.topo.devices import Device, read_devices
from p4pf.topo.watch import watching

# No frame has this type, because it is in the range of 802.3 lengths.
_CLAIM_PROTOCOL = 0x04F4
_SOL_PACKET, _ADD_MEMBERSHIP, _PROMISCUOUS = 263, 1, 1


class Port:
    """Its claim is a packet socket. Only the privileged can make one, and it ends with its process."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.status = PortStatus(device, "missing")
        self.cable: Cable | None = None
        self._sealed: tuple[bool, str | None] | None = None  # whether muted, and the seal's listing

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as self._claim:
            self._take()
            yield

    def _take(self) -> None:
        self._claim.bind((self.device, _CLAIM_PROTOCOL))
        index = socket.if_nametoindex(self.device)
        ours = [f"{_CLAIM_PROTOCOL:04x}", str(index)]
        sockets = Path("/proc/thread-self/net/packet").read_text().splitlines()
        if sum(line.split()[3:5] == ours for line in sockets) > 1:
            raise SetupError(f"device {self.device} is a port of another p4pf switch")
        # BMv2 asks for this only on its cable.
        self._claim.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("iH10x", index, _PROMISCUOUS))

    def mend(self, present: Mapping[str, Device], muted: bool) -> PortStatus:
        if (found := present.get(self.device)) is None:
            return PortStatus(self.device, "missing")
        if self._sealed is None or self._claim.getsockname()[0] != self.device:
            self._sealed = None
            self._take()
        if self._sealed is None or self._sealed != (muted, seal.listing(self.device)):
            seal.seal(self.device, self.cable.name if self.cable and found.mac else None, muted)
            self._sealed = muted, seal.listing(self.device)
        status = PortStatus(self.device, "muted" if muted else found.health, found.mtu, found.mac)
        if self.cable is None:
            return status
        is_joined = self.cable.name in present and present[self.cable.name].health == UP
        return status._replace(
            health=status.health if is_joined else "down", mtu=min(found.mtu, self.cable.mtu)
        )


class Ports:
    def __init__(self, devices: Mapping[int, str]) -> None:
        self._ports = {number: Port(device) for number, device in devices.items()}
        self._names = list(devices.values())
        self._gate: bpf.Gate | None = None
        self._mending = threading.Lock()
        self._muted = self._is_watched = False
        self._is_mended = True

    def mute(self, muted: bool, lease: float | None = None) -> None:
        """From any thread. The kernel switch outlives us, and so mutes itself `lease` seconds from now."""
        if gate := self._find_gate():
            until = gate.OPEN if lease is None else time.monotonic_ns() + round(lease * 1e9)
            gate.write(gate.SHUT if muted else until)
        if muted != self._muted:
            self._muted = muted
            self._mend()

    def _find_gate(self) -> bpf.Gate | None:
        with contextlib.suppress(OSError, SetupError):
            number = bpf.attached(socket.if_nametoindex(bpf.loop_names(self._names)[1]))
            if not self._gate or self._gate.program != number:
                self._gate = bpf.Gate(number)
            return self._gate
        return None

    def status(self) -> dict[int, PortStatus]:
        return {number: port.status for number, port in self._ports.items()}

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for port in self._ports.values():
                stack.enter_context(port.claimed())
            yield

    @contextlib.contextmanager
    def sealed(self, cables: Mapping[str, Cable]) -> Iterator[None]:
        """Only a clean stop unseals: the end of the block, or KeyboardInterrupt."""
        for port in self._ports.values():
            port.cable = cables.get(port.device)
        if (gate := self._find_gate()) and gate.read() != gate.OPEN:
            self._muted = True  # a standby may have taken over from the switch that died here
        try:
            with self._watched():
                yield
        except KeyboardInterrupt:
            self._unseal()
            raise
        self._unseal()

    def _unseal(self) -> None:
        bpf.evict(self._names)  # in case that the switch was killed
        for port in self._ports.values():
            seal.unseal(port.device)

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        with (
            watching(netlink.LINKS, self._mend, lambda: self._is_mended)
            if self._ports
            else contextlib.nullcontext()
        ):
            with self._mending:
                present = read_devices()
                for port in self._ports.values():
                    port.status = port.mend(present, self._muted)
                self._is_watched = True
            try:
                yield
            finally:
                self._stop_mending()

    def _stop_mending(self) -> None:
        with self._mending:
            self._is_watched = False

    def _mend(self) -> None:
        with self._mending:
            if self._is_watched:
                self._is_mended = self._mend_each()

    def _mend_each(self) -> bool:
        try:
            present = read_devices()
        except (SetupError, OSError):
            return False
        mended = True
        for number, port in self._ports.items():
            before, cause = port.status.health, ""
            try:
                port.status = port.mend(present, self._muted)
            except (SetupError, OSError) as error:
                port.status, cause, mended = port.status._replace(health="unsealed"), f": {error}", False
            if port.status.health != before:
                with contextlib.suppress(OSError):
                    print(
                        f"p4pf: port {number} ({port.device}): {port.status.health}{cause}", file=sys.stderr
                    )
        return mended
