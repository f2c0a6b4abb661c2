"""What BMv2 needs around it.

It opens its devices once, can't finish a checksum or cut a super-packet, and in some builds serves Thrift to
anyone who can reach it. So it runs in a network namespace of its own, on veths that never go away. The kernel
carries frames between each of them and the real device, and finishes them on the way in.
"""

import contextlib
import ctypes
import os
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.tools import run_tool
from p4pf.topo.devices import read_devices
from p4pf.topo.links import disable_offloads, link_to, make_silent
from p4pf.topo.namespaces import held_network

_SYS_PIDFD_GETFD, _SO_SNDBUFFORCE = 438, 32
_SEND_BUFFER = 16 << 20
_libc = ctypes.CDLL(None)


class Cable(NamedTuple):
    """Our end of a veth. BMv2's has the real device's name, which its captures take."""

    name: str
    mtu: int  # libpcap sizes its buffers by this, once


class Enclosure(contextlib.ExitStack):
    """BMv2's namespace, with a cable for each device. After a crash, the kernel removes all of it."""

    def __init__(self, devices: Sequence[str]) -> None:
        super().__init__()
        present = read_devices()
        self.cables = {name: Cable(f"p4pf{secrets.token_hex(5)}", present[name].mtu) for name in devices}

    def __enter__(self) -> Self:
        self._namespace = self.enter_context(held_network())
        for device, cable in self.cables.items():
            link_to(self._namespace, cable.name, device)
            # The kernel would remove it with the namespace, but only a moment after we have gone.
            self.callback(_remove, cable.name)
            disable_offloads(cable.name)
            make_silent(cable.name, cable.mtu)
            with self.entered():
                disable_offloads(device)
                make_silent(device, cable.mtu)
        return self

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return network_of(self._namespace)


def _remove(cable: str) -> None:
    with contextlib.suppress(SetupError):
        run_tool("ip", "link", "delete", cable)


def widen_sockets(pid: int) -> None:
    """Gives each of BMv2's connections room for all the punt credit.

    It stops forwarding while a packet-in waits to be sent, so a frozen controller would otherwise stop it. An
    accepted Unix socket inherits no buffer size, and gRPC has no option for one.
    """
    with contextlib.suppress(OSError), open(os.pidfd_open(pid), "rb", buffering=0) as process:
        for link in Path(f"/proc/{pid}/fd").iterdir():
            if os.readlink(link).startswith("socket:"):
                copy = _libc.syscall(_SYS_PIDFD_GETFD, process.fileno(), int(link.name), 0)
                if copy < 0:
                    continue
                with socket.socket(fileno=copy) as borrowed:
                    if borrowed.family == socket.AF_UNIX:
                        borrowed.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, _SEND_BUFFER)
