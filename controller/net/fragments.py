"""Cutting a datagram into fragments, and putting one together from its first fragment and its data."""

from __future__ import annotations

import secrets
import struct

from p4pf.compiler.protocols import FRAGMENT, TCP
from p4pf.controller.net.packet import DONT_FRAGMENT, MORE_FRAGMENTS, MalformedError, Packet, with_checksum
from p4pf.p4src.generated.layout import Reason

_COPIED = 0x80  # in an IPv4 option's type: every fragment carries it


def payload_start(packet: Packet) -> int:
    """Where in a fragment its share of the datagram starts."""
    return packet.header_length if packet.family == 4 else packet.fragment_header + 8


def _ipv4(header: bytes, place: int, data: bytes) -> bytes:
    edited = bytearray(header)
    edited[0] = 0x40 | len(header) // 4
    edited[2:4] = (len(header) + len(data)).to_bytes(2)
    edited[6:8] = place.to_bytes(2)
    return with_checksum(edited, 10) + data


def _ipv6(headers: bytes, link: int, next_header: int, data: bytes) -> bytes:
    edited = bytearray(headers)
    edited[4:6] = (len(headers) - 40 + len(data)).to_bytes(2)
    edited[link] = next_header
    return bytes(edited) + data


def fits(first: Packet, size: int) -> bool:
    """Whether IP's length field can describe a datagram with this header and `size` bytes of data."""
    return size + (first.header_length if first.family == 4 else first.fragment_header - 40) <= 0xFFFF


def join(first: Packet, data: bytes, congested: bool = False) -> bytes:
    """The whole datagram, without DF. It keeps the congestion mark of any fragment (RFC 3168)."""
    header = bytearray(first.ip[: first.header_length if first.family == 4 else first.fragment_header])
    if congested and first.tos & 3:
        header[1] |= 0x03 if first.family == 4 else 0x30
    if first.family == 4:
        return _ipv4(bytes(header), 0, data)
    return _ipv6(bytes(header), first.fragment_link, first.ip[first.fragment_header], data)


def split(packet: Packet, size: int) -> list[bytes]:
    """Fragments of at most `size` bytes, unless the transport header needs more to stay in one piece.

    Raises MalformedError for a fragment that ends beyond any datagram: its offsets would wrap around to 0.
    """
    if packet.length <= size:
        return [packet.ip]
    if packet.family == 4 and packet.fragment_offset + packet.length > 0xFFFF:
        raise MalformedError(Reason.FRAGMENT)
    return _split_ipv4(packet, size) if packet.family == 4 else _split_ipv6(packet, size)


def _step(packet: Packet, start: int, room: int) -> int:
    """How much data each fragment takes."""
    is_tcp = packet.proto == TCP and packet.has_transport
    headers_end = packet.length - packet.data_length if is_tcp or packet.data_length else packet.transport + 8
    return max(room & ~7, (headers_end - start + 7) & ~7)


def _split_ipv4(packet: Packet, size: int) -> list[bytes]:
    header, data = packet.ip[: packet.header_length], packet.ip[packet.header_length :]
    later_header = header[:20] + _copied_options(header[20:])
    step = _step(packet, len(header), size - len(header))
    fragments = []
    for at in range(0, len(data), step):
        # It may itself be a fragment, which came through without reassembly.
        more = packet.more_fragments or at + step < len(data)
        place = (
            (packet.fragment_offset + at) // 8 | MORE_FRAGMENTS * more | DONT_FRAGMENT * packet.dont_fragment
        )
        fragments.append(_ipv4(later_header if at else header, place, data[at : at + step]))
    return fragments


def _copied_options(options: bytes) -> bytes:
    copied = b""
    while options and options[0] != 0:
        size = 1 if options[0] == 1 else max(2, int.from_bytes(options[1:2]))
        if options[0] & _COPIED:
            copied += options[:size]
        options = options[size:]
    return copied + bytes(-len(copied) % 4)


def _split_ipv6(packet: Packet, size: int) -> list[bytes]:
    link = packet.fragment_link
    start = 40 if link == 6 else link + 8 * (packet.ip[link + 1] + 1)
    headers, data = packet.ip[:start], packet.ip[start:]
    step = _step(packet, start, size - start - 8)
    ident = secrets.randbits(32)
    fragments = []
    for at in range(0, len(data), step):
        header = struct.pack("!BBHI", headers[link], 0, at | (at + step < len(data)), ident)
        fragments.append(_ipv6(headers, link, FRAGMENT, header + data[at : at + step]))
    return fragments
