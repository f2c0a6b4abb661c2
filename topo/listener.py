"""Where a switch serves P4Runtime. Without mutual TLS, it must never be reachable from outside."""

import ctypes
import os
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from p4pf.topo.errors import SetupError

_SYS_PIDFD_GETFD = 438


@dataclass(frozen=True)
class Listener:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, secure: bool = False) -> "Listener":
        host, _, port = text.rpartition(":")
        try:
            address = ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
            if not 0 <= int(port) < 65536:
                raise ValueError(port)
        except ValueError:
            raise SetupError(f"`{text}` is not an address and port such as 127.0.0.1:9559") from None
        if not (address.is_loopback or secure):
            raise SetupError(
                f"a switch listens on loopback only, not on {host}, unless it has mutual TLS: "
                "give --tls-cert, --tls-key and --tls-ca"
            )
        return cls(str(address), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def claim(self) -> "Listener":
        """Checks that the port is free, and picks one for port 0. gRPC would share a busy port silently."""
        with socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((self.host, self.port))
            except OSError as error:
                raise SetupError(f"cannot listen on {self}: {error.strerror}") from None
            return Listener(self.host, probe.getsockname()[1])

    def answers(self) -> bool:
        try:
            socket.create_connection((self.host, self.port), timeout=1).close()
        except OSError:
            return False
        return True


def confine_to_loopback(pid: int) -> int:
    """Ties each socket on which a child listens to every address to `lo`, and returns how many there are.

    BMv2's Thrift server, where it is built in, has no authentication and no option to choose an address.
    """
    exposed = _wildcard_listeners(pid)
    if not exposed:
        return 0
    try:
        descriptors = [int(fd.name) for fd in Path(f"/proc/{pid}/fd").iterdir() if _target(fd) in exposed]
        for descriptor in descriptors:
            with _borrow(pid, descriptor) as listener:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    except OSError as error:
        cause = f"cannot keep BMv2's Thrift port off the network ({error.strerror})"
        raise SetupError(f"{cause}; use a BMv2 built without Thrift, or --target embedded") from None
    return len(descriptors)


def _wildcard_listeners(pid: int) -> set[str]:
    tables = [path.read_text() for path in Path(f"/proc/{pid}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return {f"socket:[{row[9]}]" for row in rows if row[3] == "0A" and not int(row[1].split(":")[0], 16)}


def _target(link: Path) -> str | None:
    try:
        return os.readlink(link)
    except FileNotFoundError:
        return None


def _borrow(pid: int, descriptor: int) -> socket.socket:
    process = os.pidfd_open(pid)
    try:
        copy = ctypes.CDLL(None, use_errno=True).syscall(_SYS_PIDFD_GETFD, process, descriptor, 0)
        if copy < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(fileno=copy)
    finally:
        os.close(process)
