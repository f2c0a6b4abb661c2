"""Checks checksums on the bytes themselves, with none of the product's code."""

import struct
from typing import NamedTuple

_IPV6_OPTIONS, _IPV6_FRAGMENT = (0, 43, 60), 44
_CHECKED = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "ICMPv6"}
_ERROR_TYPES = {1: (3, 4, 5, 11, 12), 58: (1, 2, 3, 4)}


class Datagram(NamedTuple):
    header: bytes
    addresses: bytes
    proto: int
    body: bytes
    length: int
    is_fragment: bool


def checksum(data):
    value = int.from_bytes(data + bytes(len(data) % 2), "big")
    return 0xFFFF - (value % 0xFFFF or (0xFFFF if value else 0))


def pseudo_header(addresses, proto, length):
    return addresses + struct.pack("!HH", proto, length)


def split(packet):
    """`length` is what the header claims for the whole packet; `body` stops there."""
    if packet[0] >> 4 == 4:
        start, (length, _, offset) = (packet[0] & 15) * 4, struct.unpack_from("!HHH", packet, 2)
        return Datagram(
            packet[:start], packet[12:20], packet[9], packet[start:length], length, offset & 0x3FFF != 0
        )
    start, proto, length = 40, packet[6], 40 + struct.unpack_from("!H", packet, 4)[0]
    while proto in _IPV6_OPTIONS and start + 2 <= len(packet):
        proto, start = packet[start], start + 8 * (packet[start + 1] + 1)
    return Datagram(
        packet[:start], packet[8:40], proto, packet[start:length], length, proto == _IPV6_FRAGMENT
    )


def bad_checksums(packet, quoted=False):
    """Names each wrong checksum of an IP packet, and of the packet that it quotes if it is an ICMP error."""
    header, addresses, proto, body, length, is_fragment = split(packet)
    faults = ["IPv4 header"] if len(addresses) == 8 and checksum(header) else []
    if len(packet) < length:
        return faults if quoted else [*faults, "truncated packet"]
    if is_fragment or proto not in _CHECKED:
        return faults
    if proto == 17 and body[6:8] == bytes(2):
        return faults if len(addresses) == 8 else [*faults, "UDP"]
    if checksum((b"" if proto == 1 else pseudo_header(addresses, proto, len(body))) + body):
        faults.append(_CHECKED[proto])
    if not quoted and len(body) >= 28 and body[0] in _ERROR_TYPES.get(proto, ()):
        faults += [f"quoted {fault}" for fault in bad_checksums(body[8:], quoted=True)]
    return faults
