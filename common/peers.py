"""Who is at the other end of a socket on this machine. Only root and our own user are trusted."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from p4pf.common.channels import Endpoint

_CREDENTIALS = struct.Struct("iI4x")


def are_trusted(users: Collection[int]) -> bool:
    return bool(users) and all(user in (0, os.geteuid()) for user in users)


def is_trusted(connection: socket.socket) -> bool:
    """For either end of a Unix or loopback TCP connection. A TCP client must have heard from its server."""
    try:
        if connection.family == socket.AF_UNIX:
            return are_trusted([unix_peer(connection)[1]])
        near, far = (Endpoint(*end[:2]) for end in (connection.getsockname(), connection.getpeername()))
    except OSError:
        return False
    return are_trusted(_tcp_users(far, near))


def servers(address: Endpoint | Path) -> set[int]:
    """The users who listen on a Unix socket or loopback port, or hold a connection that they took there."""
    if isinstance(address, Endpoint):
        return _tcp_users(address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
        return set() if probe.connect_ex(str(address)) else {unix_peer(probe)[1]}


def unix_peer(connection: socket.socket) -> tuple[int, int]:
    """Its process and its user."""
    return _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )


def _tcp_users(local: Endpoint, remote: Endpoint | None = None) -> set[int]:
    near, far = _spellings(local), remote and _spellings(remote)
    tables = (path.read_text() for path in Path("/proc/thread-self/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    # A socket that its owner has closed, or not yet accepted, has no inode and may be listed as root's.
    return {int(row[7]) for row in rows if row[1] in near and (not far or row[2] in far) and row[9] != "0"}


def _spellings(endpoint: Endpoint) -> set[str]:
    """As /proc/net/tcp and tcp6 print it: the address in 32-bit words of the machine's byte order."""
    address = ip_address(endpoint.host)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    forms = {address.packed, (bytes(10) + b"\xff\xff" + address.packed)[-16:]}
    return {
        "".join(f"{word:08X}" for word in memoryview(form).cast("I")) + f":{endpoint.port:04X}"
        for form in forms
    }
