"""Ethernet and 802.1Q headers."""

from p4pf.compiler.network import Interface

ETHER_IPV4, ETHER_ARP, ETHER_VLAN, ETHER_IPV6 = 0x0800, 0x0806, 0x8100, 0x86DD
ETHER_TYPES = {4: ETHER_IPV4, 6: ETHER_IPV6}
BROADCAST = b"\xff" * 6


def is_station(mac: bytes) -> bool:
    """Whether one machine could have this MAC address."""
    return any(mac) and not mac[0] & 1


def link_header(frame: bytes) -> tuple[int, int, int]:
    """A frame's EtherType, its VLAN id or 0, and where its payload starts."""
    ether_type = int.from_bytes(frame[12:14])
    if ether_type == ETHER_VLAN:
        return int.from_bytes(frame[16:18]), int.from_bytes(frame[14:16]) & 0xFFF, 18
    return ether_type, 0, 14


def priority_of(frame: bytes) -> int:
    return frame[14] >> 5 if link_header(frame)[1] else 0


def encapsulate(link: Interface, to: bytes, ether_type: int, payload: bytes, priority: int = 0) -> bytes:
    tag = b"" if link.vlan is None else (ETHER_VLAN << 16 | priority << 13 | link.vlan).to_bytes(4)
    return to + link.mac + tag + ether_type.to_bytes(2) + payload
