"""Packets as the model sees them, and their bytes. Uses neither the product's code nor scapy."""

import struct
from ipaddress import ip_address
from typing import NamedTuple

from harness.wire_checks import checksum, pseudo_header, split

ICMP, TCP, UDP, GRE, ICMP6 = 1, 6, 17, 47, 58
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
WRAP = 2**32
ECHO = {ICMP: 8, ICMP6: 128}
ECHO_REPLY = {ICMP: 0, ICMP6: 129}
ERRORS = {ICMP: (3, 11), ICMP6: (1, 3)}


class Ends(NamedTuple):
    """As in pf, an ICMP query has its id as the asker's port, and its type as the other port."""

    proto: int
    src: str
    sport: int
    dst: str
    dport: int

    def reversed(self):
        return Ends(self.proto, self.dst, self.dport, self.src, self.sport)

    @property
    def family(self):
        return 6 if ":" in self.src else 4


class Packet(NamedTuple):
    ends: Ends
    size: int = 0
    ttl: int = 64
    flags: int = 0
    seq: int = 0
    ack: int = 0
    window: int = 0
    scale: int | None = None
    icmp_type: int = 0
    quoted: "Packet | None" = None

    @property
    def is_answer(self):
        return self.icmp_type == ECHO_REPLY.get(self.ends.proto)

    @property
    def opens(self):
        return self.flags & (SYN | ACK) == SYN

    @property
    def end(self):
        """The sequence number that follows this segment."""
        return (self.seq + self.size + bool(self.flags & SYN) + bool(self.flags & FIN)) % WRAP

    def shifted(self, seq, ack):
        ack = ack if self.flags & ACK else 0
        return self._replace(seq=(self.seq + seq) % WRAP, ack=(self.ack + ack) % WRAP)

    def __bytes__(self):
        proto = self.ends.proto
        addresses = ip_address(self.ends.src).packed + ip_address(self.ends.dst).packed
        body = self._body(addresses)
        if self.ends.family == 6:
            return struct.pack("!IHBB", 6 << 28, len(body), proto, self.ttl) + addresses + body
        head = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(body), 1, 0, self.ttl, proto)
        return head + struct.pack("!H", checksum(head + addresses)) + addresses + body

    def _body(self, addresses):
        proto, _, sport, _, dport = self.ends
        data = bytes(self.quoted) if self.quoted else b"\xa5" * self.size
        if proto == TCP:
            options = b"" if self.scale is None else bytes((1, 3, 3, self.scale))
            offset = 20 + len(options) << 2
            head = struct.pack("!HHIIBBH", sport, dport, self.seq, self.ack, offset, self.flags, self.window)
            tail = bytes(2) + options + data
        elif proto == UDP:
            head, tail = struct.pack("!HHH", sport, dport, 8 + len(data)), data
        elif proto in ECHO:
            head = bytes((self.icmp_type, 0))
            tail = struct.pack("!HH", dport if self.is_answer else sport, 0) + data
        else:
            return data
        covered = b"" if proto == ICMP else pseudo_header(addresses, proto, len(head) + 2 + len(tail))
        total = checksum(covered + head + tail)
        return head + struct.pack("!H", total or 0xFFFF if proto == UDP else total) + tail


class Choices(NamedTuple):
    """The fields of a forwarded packet that the firewall may pick at random."""

    sport: int
    seq: int
    ack: int

    @classmethod
    def of(cls, ip):
        datagram = split(ip)
        port, seq, ack = struct.unpack_from("!H2xII", datagram.body.ljust(12, b"\0"))
        return cls(seq >> 16 if datagram.proto in ECHO else port, seq, ack)
