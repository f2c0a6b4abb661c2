"""The bytes of a packet that is given in words."""

import struct

from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.protocols import FRAGMENT, HOPOPTS, ICMP6, ICMP6_DISCOVERY, ICMP6_MLD, ICMP_OF, TCP, UDP
from p4pf.controller.net import packet as build
from p4pf.controller.net.packet import DEFAULT_TTL, MORE_FRAGMENTS, Packet
from p4pf.p4src.generated.layout import FlowKind

_ID = 1  # of the datagram, and of an ICMP query
_IGMP = 2
_DATA = bytes(16)
_RECORD_ROUTE = bytes((7, 7, 4, 0, 0, 0, 0, 0))
_PADDING = bytes((1, 4, 0, 0, 0, 0))  # as the one option of a hop-by-hop header


def packet_of(probe: Probe) -> bytes:
    """An IP packet. A fragment is a later one, since only those have no ports."""
    packet = probe.packet
    fragment = packet.kind == FlowKind.FRAGMENT
    proto, data = packet.proto, _DATA if fragment else _segment(packet)
    if packet.family == 6 and fragment:
        proto, data = FRAGMENT, struct.pack("!BxHI", proto, len(_DATA) | 1, _ID) + data
    if packet.family == 6 and probe.ip_options:
        proto, data = HOPOPTS, bytes((proto, 0)) + _PADDING + data
    options = _RECORD_ROUTE if packet.family == 4 and probe.ip_options else b""
    ends = packet.family, packet.src, packet.dst
    ip = build.ip_packet(*ends, proto, options + data, ttl=_ttl(packet), tos=packet.tos)
    if packet.family == 6:
        return ip
    place = MORE_FRAGMENTS | len(_DATA) // 8 if fragment else 0
    header = bytes([ip[0] + len(options) // 4]) + ip[1:4] + struct.pack("!HH", _ID, place) + ip[8:20]
    return build.with_checksum(header + options, 10) + data


def _ttl(packet: Descriptor) -> int:
    """The one that its type requires."""
    if packet.proto == ICMP6 and packet.icmp_type in ICMP6_DISCOVERY:
        return 255
    is_mld = packet.proto == ICMP6 and packet.icmp_type in ICMP6_MLD
    return 1 if is_mld or (packet.proto == _IGMP and packet.dst >> 28 == 0xE) else DEFAULT_TTL


def _segment(packet: Descriptor) -> bytes:
    ends = packet.family, packet.src, packet.dst
    if packet.proto == TCP:
        numbers = packet.sport, packet.dport, 1, 0
        return Packet(build.tcp_segment(*ends, *numbers, packet.tcp_flags, 65535, mss=1460)).segment
    if packet.proto == UDP:
        datagram = struct.pack("!HHHxx", packet.sport, packet.dport, 8 + len(_DATA)) + _DATA
        pseudo = build.pseudo_sum(UDP, packet.src, packet.dst, len(datagram))
        return build.with_checksum(datagram, 6, pseudo)
    if packet.proto != ICMP_OF[packet.family]:
        return _DATA
    body = struct.pack("!HH", _ID, 1) + _DATA
    if packet.kind == FlowKind.ERROR:
        # It is about a packet that went the other way.
        quoted = packet._replace(proto=UDP, src=packet.dst, dst=packet.src, sport=_ID, dport=_ID)
        body = bytes(4) + packet_of(Probe(quoted._replace(kind=FlowKind.PLAIN)))
    return Packet(build.icmp_message(*ends, packet.icmp_type, packet.icmp_code, body)).segment
