"""IP packets for tests. The family follows from the addresses; the harness adds Ethernet."""

import struct
from ipaddress import ip_address

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6

from harness.wire_checks import checksum, pseudo_header


def ip(src, dst, ttl=64):
    return IPv6(src=src, dst=dst, hlim=ttl) if ":" in src else IP(src=src, dst=dst, ttl=ttl)


def tcp(src, dst, sport=40000, dport=80, flags="S", payload=b"", ttl=64, **fields):
    fields = {"seq": 1000, "window": 16384, **fields}
    return ip(src, dst, ttl) / TCP(sport=sport, dport=dport, flags=flags, **fields) / payload


def udp(src, dst, sport=40000, dport=7000, payload=b"payload", ttl=64):
    return ip(src, dst, ttl) / UDP(sport=sport, dport=dport) / payload


def echo(src, dst, id=1, seq=1, payload=b"ping", ttl=64):
    if ":" in src:
        return ip(src, dst, ttl) / ICMPv6EchoRequest(id=id, seq=seq, data=payload)
    return ip(src, dst, ttl) / ICMP(type="echo-request", id=id, seq=seq) / payload


def reply(packet, **fields):
    """What the receiver of a TCP segment, UDP datagram or echo request would send back."""
    src, dst = packet.dst, packet.src
    if TCP in packet:
        segment = packet[TCP]
        syn, fin = "S" in segment.flags, "F" in segment.flags
        answer = {
            "flags": "SA" if segment.flags == "S" else "A",
            "seq": segment.ack if "A" in segment.flags else 5000,
            "ack": (segment.seq + len(segment.payload) + syn + fin) % 2**32,
        }
        return tcp(src, dst, segment.dport, segment.sport, **{**answer, **fields})
    if UDP in packet:
        return udp(src, dst, packet[UDP].dport, packet[UDP].sport, **fields)
    query = packet.payload
    fields = {"id": query.id, "seq": query.seq, **fields}
    if packet.version == 6:
        return ip(src, dst) / ICMPv6EchoReply(data=query.data, **fields)
    return ip(src, dst) / ICMP(type="echo-reply", **fields) / bytes(query.payload)


def raw_udp(src, dst, sport, dport, payload=b"payload"):
    """Like `udp`, as bytes, for tests that send thousands: scapy is slow."""
    return _raw(src, dst, 17, struct.pack("!HHH", sport, dport, 8 + len(payload)), payload)


def raw_tcp(src, dst, sport, dport, flags=0x02, seq=1000, ack=0, window=16384, payload=b""):
    """Like `tcp`, as bytes."""
    head = struct.pack("!HHIIBBH", sport, dport, seq, ack, 0x50, flags, window)
    return _raw(src, dst, 6, head, bytes(2) + payload)


def _raw(src, dst, proto, before_checksum, after_checksum):
    addresses = ip_address(src).packed + ip_address(dst).packed
    length = len(before_checksum) + 2 + len(after_checksum)
    total = checksum(pseudo_header(addresses, proto, length) + before_checksum + after_checksum)
    body = before_checksum + struct.pack("!H", total or 0xFFFF if proto == 17 else total) + after_checksum
    if len(addresses) == 32:
        return struct.pack("!IHBB", 6 << 28, length, proto, 64) + addresses + body
    head = struct.pack("!BBHHHBB", 0x45, 0, 20 + length, 1, 0, 64, proto)
    return head + struct.pack("!H", checksum(head + addresses)) + addresses + body
