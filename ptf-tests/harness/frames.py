"""Puts IP packets on a firewall's links, and reads what comes off them."""

import struct
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address

from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from harness.wire_checks import split
from p4pf.controller.net.settings import ASSUMED_MAC

_IPV4, _IPV6, _VLAN = b"\x08\x00", b"\x86\xdd", b"\x81\x00"
_NEIGHBOR_DISCOVERY = (131, *range(133, 138))


def framed(network, packet, on=None):
    """Returns the switch port and the frame. Scapy's Ether, or bytes that start with a MAC, go unchanged."""
    data = bytes(packet)
    is_frame = isinstance(packet, Ether) or (isinstance(packet, bytes) and data[0] >> 4 not in (4, 6))
    if is_frame:
        assert on, "a whole frame needs `on`"
        return network.interface(on).port, data
    is_ipv6 = isinstance(packet, IPv6) or (isinstance(packet, bytes) and data[0] >> 4 == 6)
    source = ip_address(data[8:24] if is_ipv6 else data[12:16])
    route = network.route(source)
    assert on or route, f"no route to {source}: say which interface with `on`"
    interface = network.interface(on) if on else route.interface
    hop = route.gateway if route and route.gateway else source
    mac = next((each.mac for each in network.neighbors if each.address == hop), ASSUMED_MAC)
    tag = _VLAN + struct.pack("!H", interface.vlan) if interface.vlan else b""
    return interface.port, interface.mac + mac + tag + (_IPV6 if is_ipv6 else _IPV4) + data


@dataclass(frozen=True)
class Arrival:
    """A frame that left the firewall, and the name of the interface that it left by."""

    interface: str | None
    frame: bytes

    @classmethod
    def of(cls, network, port, frame):
        vlan = int.from_bytes(frame[14:16], "big") & 0xFFF if frame[12:14] == _VLAN else None
        interface = network.by_port(port, vlan)
        return cls(interface and interface.name, frame)

    @cached_property
    def ip(self):
        """The bytes of the IP packet without padding, or None."""
        rest = self.frame[16:] if self.frame[12:14] == _VLAN else self.frame[12:]
        return rest[2 : 2 + split(rest[2:]).length] if rest[:2] in (_IPV4, _IPV6) else None

    @property
    def packet(self):
        """Scapy's IP or IPv6 packet; Ether for anything else."""
        if self.ip is None:
            return Ether(self.frame)
        return IPv6(self.ip) if self.ip[0] >> 4 == 6 else IP(self.ip)

    @property
    def flow(self):
        """(src, dst, sport, dport) of a TCP or UDP packet, without scapy."""
        datagram = split(self.ip)
        half = len(datagram.addresses) // 2
        src, dst = ip_address(datagram.addresses[:half]), ip_address(datagram.addresses[half:])
        return (str(src), str(dst), *struct.unpack_from("!HH", datagram.body))

    @property
    def is_link_control(self):
        """ARP, NDP and MLD reports, which the firewall may send at any moment."""
        if self.ip is None:
            return True
        datagram = split(self.ip)
        return datagram.proto == 58 and bool(datagram.body) and datagram.body[0] in _NEIGHBOR_DISCOVERY

    def __str__(self):
        return f"{self.packet.summary()} on {self.interface}"
