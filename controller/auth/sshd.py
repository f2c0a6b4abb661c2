"""Finds the SSH connection that a process descends from, in what the kernel says and no user can forge."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

from p4pf.compiler.network import Address
from p4pf.controller.auth.protocol import Refused

_PROGRAMS = ("sshd", "sshd-session")
_ESTABLISHED, _LISTEN = "01", "0A"
_MOST_ANCESTORS = 64


class Connection(NamedTuple):
    address: Address
    port: int
    server_port: int

    @classmethod
    def parse(cls, ssh_client: str) -> Connection:
        """From the variable SSH_CLIENT, which by itself proves nothing."""
        try:
            address, port, server_port = ssh_client.split()
            return cls(_plain(ip_address(address.partition("%")[0])), int(port), int(server_port))
        except ValueError:
            raise Refused("SSH_CLIENT is not an address and two ports; log in with ssh") from None


class _Process(NamedTuple):
    pid: int
    parent: int
    uids: tuple[int, ...]


def watch_sshd(pid: int, uid: int, claimed: Connection) -> int | None:
    """A pidfd of root's sshd that accepted `claimed` and is an ancestor of the process, if there is one."""
    with contextlib.suppress(OSError):
        process = _process(pid)
        # Otherwise the caller has gone, and its number is someone else's by now.
        if uid not in process.uids:
            return None
        for _ in range(_MOST_ANCESTORS):
            process = _process(process.parent)
            if not any(process.uids) and _is_sshd(process.pid):
                # Opened first, so that it names the process that is then examined, or a dead one.
                descriptor = os.pidfd_open(process.pid)
                with contextlib.suppress(OSError):
                    if claimed in _accepted(process.pid):
                        return descriptor
                os.close(descriptor)
    return None


def _process(pid: int) -> _Process:
    lines = Path(f"/proc/{pid}/status").read_bytes().split(b"\n")
    fields = dict(line.split(b":", 1) for line in lines if line.startswith((b"PPid:", b"Uid:")))
    return _Process(pid, int(fields[b"PPid"]), tuple(map(int, fields[b"Uid"].split())))


def _is_sshd(pid: int) -> bool:
    # An upgrade replaces the file under the sessions that are open.
    return Path(os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")).name in _PROGRAMS


def _accepted(pid: int) -> Iterator[Connection]:
    """Not those that sshd made itself, to a directory server say."""
    held = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.add(os.readlink(link))
    tables = [table.read_text() for table in Path(f"/proc/{pid}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = {_end(row[1])[1] for row in rows if row[3] == _LISTEN and row[7] == "0"}
    for row in rows:
        if row[3] == _ESTABLISHED and f"socket:[{row[9]}]" in held and _end(row[1])[1] in listening:
            yield Connection(*_end(row[2]), _end(row[1])[1])


def _end(text: str) -> tuple[Address, int]:
    """The kernel prints an address as 32-bit words in the machine's byte order."""
    digits, port = text.split(":")
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    return _plain(ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))), int(port, 16)


def _plain(address: Address) -> Address:
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
