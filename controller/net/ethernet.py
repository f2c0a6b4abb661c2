"""Putting frames on an interface's link."""

from p4pf.compiler.network import Interface
from p4pf.controller.net.packet import ETHER_VLAN, link_header

BROADCAST = b"\xff" * 6


def is_station(mac: bytes) -> bool:
    """Whether one machine could have this MAC address."""
    return any(mac) and not mac[0] & 1


def priority_of(frame: bytes) -> int:
    return frame[14] >> 5 if link_header(frame)[1] else 0


def encapsulate(link: Interface, to: bytes, ether_type: int, payload: bytes, priority: int = 0) -> bytes:
    tag = b"" if link.vlan is None else (ETHER_VLAN << 16 | priority << 13 | link.vlan).to_bytes(4)
    return to + link.mac + tag + ether_type.to_bytes(2) + payload
