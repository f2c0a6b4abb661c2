"""The four ways in which FTP says where a data connection goes (RFC 959 and RFC 2428)."""

from __future__ import annotations

import re
from ipaddress import IPv4Address, ip_address
from typing import NamedTuple

from p4pf.compiler.network import Address

FIRST_PORT = 1024  # below it, a data connection could be aimed at a service (RFC 2577)
_SIX_NUMBERS = re.compile(rb"(?<![\d,])" + rb", ?".join([rb"(\d{1,3})"] * 6) + rb"(?![\d,])")
_EXTENDED = re.compile(rb"([!-/:-~])([12])\1([0-9A-Fa-f:.]{2,45})\1(\d{1,5})\1")
_EXTENDED_REPLY = re.compile(rb"\(([!-/:-~])\1\1(\d{1,5})\1\)")


class End(NamedTuple):
    address: Address
    port: int


class BadAnnouncement(ValueError):
    """The message is fit for an FTP reply."""


def active_port(verb: bytes, argument: bytes, client: Address) -> int:
    """The port in a client's PORT or EPRT."""
    if verb == b"PORT":
        return _own_port(_classic(_SIX_NUMBERS.fullmatch(argument)), client)
    match = _EXTENDED.fullmatch(argument)
    try:
        address = ip_address(match[3].decode() if match else "")
    except ValueError:
        match = None
    if match is None or (match[2] == b"1") != (address.version == 4):
        raise BadAnnouncement("cannot read the address")
    return _own_port(End(address, int(match[4])), client)


def passive_port(reply: bytes, server: Address) -> int:
    """The port in a server's reply 227 or 229.

    A server behind NAT announces an address that nobody can reach, so that of the control connection counts.
    """
    if reply.startswith(b"227"):
        if server.version != 4:
            raise BadAnnouncement("IPv6 needs EPSV")
        return _high_port(_classic(_SIX_NUMBERS.search(reply, 4)).port)
    if (match := _EXTENDED_REPLY.search(reply)) is None:
        raise BadAnnouncement("cannot read the port")
    return _high_port(int(match[2]))


def active_command(verb: bytes, end: End) -> bytes:
    if verb == b"PORT":
        return b"PORT %s\r\n" % _six_numbers(end)
    return f"EPRT |{1 if end.address.version == 4 else 2}|{end.address}|{end.port}|\r\n".encode()


def passive_reply(code: bytes, end: End) -> bytes:
    """Written afresh, so that the client reads exactly what the rules were made for."""
    if code == b"227":
        return b"227 Entering Passive Mode (%s).\r\n" % _six_numbers(end)
    return b"229 Entering Extended Passive Mode (|||%d|)\r\n" % end.port


def _six_numbers(end: End) -> bytes:
    return b",".join(b"%d" % byte for byte in end.address.packed + end.port.to_bytes(2))


def _classic(match: re.Match[bytes] | None) -> End:
    if match is None or any(int(number) > 255 for number in match.groups()):
        raise BadAnnouncement("cannot read the address")
    data = bytes(map(int, match.groups()))
    return End(IPv4Address(data[:4]), int.from_bytes(data[4:]))


def _own_port(end: End, speaker: Address) -> int:
    if end.address != speaker:
        raise BadAnnouncement(f"{end.address} is a third party's address")
    return _high_port(end.port)


def _high_port(port: int) -> int:
    if not FIRST_PORT <= port <= 65535:
        raise BadAnnouncement(f"port {port} is not between {FIRST_PORT} and 65535")
    return port
