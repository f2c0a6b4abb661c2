"""Parsing, building and checksums, against scapy."""

import contextlib
import random
from ipaddress import ip_address

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
)
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import checksum as scapy_checksum

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import SYN
from p4pf.controller.net.checksum import checksum
from p4pf.controller.net.packet import MalformedError, Packet, frame, tcp_segment
from p4pf.controller.net.related import translate_error
from p4pf.p4src.generated.layout import Reason

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
V4, V6 = IP(src="10.0.0.2", dst="192.0.2.7"), IPv6(src="2001:db8::2", dst="2001:db8::7")
OPTIONS = [("MSS", 1400), ("SAckOK", b""), ("Timestamp", (7, 9)), ("NOP", None), ("WScale", 7)]


def test_checksum_agrees_with_scapy():
    rng = random.Random(1)
    for data in [b"", bytes(8), b"\xff\xff", *(rng.randbytes(rng.randrange(60)) for _ in range(2000))]:
        assert checksum(data) == scapy_checksum(data)


@pytest.mark.parametrize(
    ("header", "has_options"),
    [
        (V4, False),
        (IP(src=V4.src, dst=V4.dst, options=[IPOption_Router_Alert()]), True),
        (V6, False),
        (V6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt(), True),
    ],
)
def test_reads_tcp_behind_a_tag_and_options_and_before_padding(header, has_options):
    ip = header / TCP(sport=1, dport=2, seq=3, ack=4, flags="SA", window=5, options=OPTIONS) / b"abc"
    packet = Packet.parse(bytes(ETHER / Dot1Q(vlan=10, prio=3) / ip) + bytes(9))
    assert (packet.vlan, packet.ip, packet.has_options) == (10, bytes(ip), has_options)
    assert (packet.src, packet.dst) == (int(ip_address(ip.src)), int(ip_address(ip.dst)))
    assert (packet.sport, packet.dport, packet.seq, packet.ack, packet.window) == (1, 2, 3, 4, 5)
    assert (packet.proto, packet.data_length, packet.sequence_length) == (6, 3, 4)
    assert packet.options == (1400, 7, True, (7, 9))
    assert packet.checksum_ok
    assert not Packet(packet.ip[:-1] + b"x").checksum_ok


@pytest.mark.parametrize(
    ("ip", "ports", "is_answer"),
    [
        (V4 / ICMP(type=8, id=77), (77, 8), False),
        (V4 / ICMP(type=0, id=77), (8, 77), True),
        (V4 / ICMP(type=14, id=77), (13, 77), True),
        (V4 / ICMP(type=10), (0, 10), False),
        (V6 / ICMPv6EchoRequest(id=77), (77, 128), False),
        (V6 / ICMPv6EchoReply(id=77), (128, 77), True),
    ],
)
def test_icmp_has_the_pipelines_ports(ip, ports, is_answer):
    packet = Packet(bytes(ip))
    assert ((packet.sport, packet.dport), packet.is_answer, packet.is_error) == (ports, is_answer, False)


def test_a_later_fragment_has_no_ports():
    for header, proto in ((IP(src=V4.src, dst=V4.dst, frag=2), 17), (V6 / IPv6ExtHdrFragment(offset=2), 44)):
        packet = Packet(bytes(header / UDP(sport=1, dport=2)))
        assert (packet.proto, packet.fragment_proto) == (proto, 17)
        assert (packet.fragment_offset, packet.has_transport, packet.dport) == (16, False, 0)


def test_an_atomic_fragment_is_a_whole_packet():
    packet = Packet(bytes(V6 / IPv6ExtHdrFragment() / UDP(sport=1, dport=2)))
    assert (packet.fragment, packet.fragment_header, packet.proto, packet.dport) == (False, 40, 17, 2)


def test_only_ipv4_may_leave_out_the_udp_checksum():
    assert Packet(bytes(V4 / UDP(chksum=0))).checksum_ok
    assert not Packet(bytes(V6 / UDP(chksum=0))).checksum_ok


@pytest.mark.parametrize(("family", "layer"), [(4, IP), (6, IPv6)])
def test_scapy_reads_a_built_segment(family, layer):
    ip = tcp_segment(family, 1, 2, 3, 4, 2**32 + 5, -1, SYN, 9, 1400, 7, sack_permitted=True, payload=b"x")
    read = Ether(frame(family, ip))[layer]
    assert (read.sport, read.dport, read.seq, read[TCP].ack) == (3, 4, 5, 2**32 - 1)
    assert {("MSS", 1400), ("WScale", 7), ("SAckOK", b"")} <= set(read[TCP].options)
    del read[TCP].chksum
    if family == 4:
        del read.chksum
    assert bytes(read) == ip


def test_mutated_packets_parse_or_are_refused():
    rng = random.Random(2)
    seeds = [
        bytes(V4 / TCP(options=OPTIONS)),
        bytes(V4 / ICMP(type=3) / V4 / TCP()),
        bytes(V6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrDestOpt() / UDP()),
        bytes(V6 / ICMPv6DestUnreach() / V6 / ICMPv6EchoRequest()),
    ]
    parsed = 0
    for _ in range(20000):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(4)):
            data[rng.randrange(len(data))] = rng.choice((0, 1, 44, 60, 255, rng.randrange(256)))
        with contextlib.suppress(MalformedError):
            packet = Packet(bytes(data[: rng.choice((None, rng.randrange(len(data))))]))
            assert packet.transport <= len(packet.ip) == packet.length
            _ = packet.options, packet.quoted, packet.checksum_ok
            parsed += 1
    assert 2000 < parsed < 18000


def _quoted(family, kind, src, sport, dst, dport, seq, ack):
    header = IP(src=src, dst=dst) if family == 4 else IPv6(src=src, dst=dst)
    transport = {
        "tcp": TCP(sport=sport, dport=dport, seq=seq % 2**32, ack=ack % 2**32, flags="A"),
        "udp": UDP(sport=sport, dport=dport),
        "request": ICMP(type=8, id=sport) if family == 4 else ICMPv6EchoRequest(id=sport),
        "answer": ICMP(type=0, id=dport) if family == 4 else ICMPv6EchoReply(id=dport),
    }[kind]
    return bytes(header / transport / b"some data")


def _error(family, src, dst, quote):
    if family == 4:
        return bytes(IP(src=src, dst=dst) / ICMP(type=3, code=3) / quote)
    return bytes(IPv6(src=src, dst=dst) / ICMPv6DestUnreach(code=4) / quote)


@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("kind", ["tcp", "udp", "request", "answer"])
def test_a_translated_error_equals_one_built_about_the_translated_packet(family, kind):
    rng = random.Random(3)
    for length in (8, 12, 18, 20, 29) * 4:
        a, b, c, d, e, f, g, h = (ip_address(rng.randbytes(4 if family == 4 else 16)) for _ in range(8))
        p, q, r, s = (rng.randrange(65536) for _ in range(4))
        seq, ack, seq_delta, ack_delta = (rng.randrange(-(2**32), 2**32) for _ in range(4))
        cut = length + (20 if family == 4 else 40)
        before = _quoted(family, kind, str(a), p, str(b), q, seq, ack)[:cut]
        after = _quoted(family, kind, str(c), r, str(d), s, seq + seq_delta, ack + ack_delta)[:cut]
        packet = Packet(_error(family, str(e), str(f), before))
        translated = translate_error(
            packet, int(g), int(h), Flow(family, 0, int(c), r, int(d), s), seq_delta, ack_delta
        )
        assert translated == _error(family, str(g), str(h), after)


def test_translation_keeps_an_absent_udp_checksum_and_what_follows_the_quote():
    packet = Packet(_error(4, V4.dst, V4.src, bytes(V4 / UDP(chksum=0)) + b"extension"))
    translated = Packet(translate_error(packet, 1, 2, Flow(4, 6, 2, 3, 4, 5)))
    assert translated.checksum_ok
    assert translated.ip.endswith(b"\0\3\0\5\0\x08\0\0extension")


def test_translation_does_not_repair_a_corrupt_error():
    corrupt = Packet(_error(4, V4.dst, V4.src, bytes(V4 / UDP() / b"data"))[:-1] + b"!")
    with pytest.raises(MalformedError) as caught:
        translate_error(corrupt, 1, 2, Flow(4, 6, 2, 3, 4, 5))
    assert caught.value.reason is Reason.PROTO_CKSUM


def test_translation_leaves_the_unused_acknowledgement_of_a_syn():
    packet = Packet(_error(4, V4.dst, V4.src, bytes(V4 / TCP(flags="S", seq=5))))
    quoted = Packet(translate_error(packet, 1, 2, Flow(4, 6, 2, 3, 4, 5), 10, 20)).quoted
    assert (quoted.seq, quoted.ack, quoted.checksum_ok) == (15, 0, True)
