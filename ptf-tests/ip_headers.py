"""What may stand between the IP header and the transport's: options, extension headers and AH."""

import struct

from scapy.layers.inet import ICMP, IP, UDP, fragment
from scapy.layers.inet6 import ICMPv6PacketTooBig, ICMPv6Unknown, IPv6, IPv6ExtHdrFragment

from harness import C6, LAN6, R6, WAN, WAN6, C, FirewallTest, R, ip, raw_udp, udp
from harness.wire_checks import checksum

AH, HOP_BY_HOP, ROUTING, FRAGMENT, DESTINATION = 51, 0, 43, 44, 60
ALERT, ALERT6 = b"\x94\4\0\0", b"\5\2\0\0"


def with_options(packet, options):
    head = bytes([0x45 + len(options) // 4, 0]) + (len(packet) + len(options)).to_bytes(2) + packet[4:20]
    return _summed(head + options) + packet[20:]


def _summed(head):
    return head[:10] + checksum(head[:10] + head[12:]).to_bytes(2) + head[12:]


def behind(packet, proto, header):
    """`header` goes right after the IP header. Its first byte is filled in."""
    if packet[0] >> 4 == 6:
        length = (len(packet) - 40 + len(header)).to_bytes(2)
        return packet[:4] + length + bytes([proto]) + packet[7:40] + packet[6:7] + header[1:] + packet[40:]
    head = packet[:2] + (len(packet) + len(header)).to_bytes(2) + packet[4:9] + bytes([proto]) + packet[10:20]
    return _summed(head) + packet[9:10] + header[1:] + packet[20:]


def authenticated(packet):
    return behind(packet, AH, struct.pack("!BBHII12x", 0, 4, 0, 256, 1))


def hop_by_hop(options):
    return behind(raw_udp(C6, R6, 5, 53), HOP_BY_HOP, bytes([0, (len(options) - 6) // 8]) + options)


def chained(packet, sizes, first=DESTINATION):
    """Behind option headers of these sizes, full of padding."""
    for place, size in reversed(list(enumerate(sizes))):
        packet = behind(packet, DESTINATION if place else first, bytes([0, size // 8 - 1]) + bytes(size - 2))
    return packet


class HeaderTest(FirewallTest):
    def expect_intact(self, packet):
        self.send(packet)
        self.assertEqual(self.poll(20).ip[12:], packet[12:])


class Options(HeaderTest):
    rules = "pass allow-opts no state"

    def runTest(self):
        plain = raw_udp(C, R, 5, 53)
        for size in range(4, 44, 4):
            self.expect_intact(with_options(plain, b"\1" * (size - 4) + b"\x94\4\0\0"))
            self.expect_dropped(with_options(plain, b"\1" * (size - 4) + b"\x94\5\0\0"), "ip-option")
        self.expect_intact(with_options(plain, b"\0\x94\1\1"))
        source_routes = (bytes([kind, 7, 4, 10, 0, 0, 3, 0]) for kind in (131, 137))
        for options in (b"\x94\1\0\0", b"\x94\0\0\0", b"\1\1\1\x94", *source_routes):
            self.expect_dropped(with_options(plain, options), "ip-option")

        for size in (6, 14, 22, 62, 126, 134, 254):
            self.expect_intact(hop_by_hop(b"\0" * (size - 4) + b"\5\2\0\0"))
            self.expect_intact(hop_by_hop(bytes([1, size - 2]) + b"\xc2" * (size - 2)))
            self.expect_dropped(hop_by_hop(bytes([1, size - 1]) + bytes(size - 2)), "ip-option")
            self.expect_dropped(hop_by_hop(bytes(size - 6) + b"\xc2\4\0\1\0\0"), "ip-option")
        for options in (bytes(5) + b"\1", b"\5\4\0\0\0\0", b"\x7e\4\0\0\0\0"):
            self.expect_dropped(hop_by_hop(options), "ip-option")

        routed = behind(raw_udp(C6, R6, 5, 53), ROUTING, bytes([0, 0, 4, 0, 0, 0, 0, 0]))
        self.expect_intact(routed)
        self.expect_dropped(behind(routed, ROUTING, routed[40:48]), "ip-option")


class RulesSeeThroughAuthentication(HeaderTest):
    rules = "pass\nblock proto udp to port 22\npass out on wan inet proto udp to port 7 nat-to (wan)"

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            blocked = authenticated(raw_udp(client, remote, 5, 22, bytes(64)))
            self.expect_intact(authenticated(raw_udp(client, remote, 5, 53)))
            self.expect_dropped(blocked, "match")
            self.expect_dropped(authenticated(blocked), "match")
            for _ in range(18):
                blocked = authenticated(blocked)
            self.expect_dropped(blocked, "match")
            self.expect_dropped(authenticated(blocked), "ip-option")

        first, *rest = fragment(IP(authenticated(raw_udp(C, R, 5, 22, bytes(24)))), 32)
        self.send(first)
        self.expect_dropped(*rest, "match")
        for piece in fragment(IP(authenticated(raw_udp(C, R, 5, 7, bytes(24)))), 32):
            self.send(piece)
        whole = self.poll(20).packet
        inner = UDP(bytes(whole)[44:])
        self.assertEqual((whole.src, whole.proto, inner.dport), (WAN, AH, 7))
        self.assertEqual(bytes(inner), raw_udp(WAN, R, inner.sport, 7, bytes(24))[20:])


class RulesSeeThroughLongChains(HeaderTest):
    rules = "pass allow-opts no state\nblock proto udp to port 22"

    def runTest(self):
        allowed, blocked = (raw_udp(C6, R6, 5, port) for port in (53, 22))
        for first in (DESTINATION, HOP_BY_HOP):
            for sizes in ([8] * 19, [256, 264, 8], [8, 1280]):
                self.expect_intact(chained(allowed, sizes, first))
                self.expect_dropped(chained(blocked, sizes, first), "match")
            self.expect_dropped(chained(allowed, [8] * 20, first), "ip-option")


class OnlyGroupMessagesMayHaveARouterAlert(HeaderTest):
    def runTest(self):
        igmp = bytes(IP(src=C, dst=R, proto=2) / bytes(8))
        mld = bytes(IPv6(src="fe80::2", dst=LAN6, hlim=1) / ICMPv6Unknown(type=131, msgbody=bytes(20)))
        # The second rule set has the controller decide.
        for rules in ("pass", "pass keep state (max-src-states 9)"):
            self.load(rules)
            self.pfctl("-F", "states")
            self.expect_intact(with_options(igmp, ALERT + b"\1\1\0\0"))
            self.expect_intact(bytes(IP(src=R, dst=C, proto=2) / bytes(8)))
            self.assertIn("igmp", self.pfctl("-s", "states"))
            for options in (b"\1\1\1\1", ALERT + b"\x88\4\0\0"):
                self.expect_dropped(with_options(igmp, options), "ip-option")
            # With no host behind it, the firewall drops what the rules let in.
            for options, reason in ((b"\1\0", "no-host"), (b"\x1e\0", "ip-option")):
                self.expect_dropped(behind(mld, HOP_BY_HOP, bytes(2) + ALERT6 + options), reason, on="lan")
        self.expect_dropped(IP(src=C, dst="224.0.0.1", proto=2, ttl=2) / bytes(8), "ip-option")


class ErrorsFindFlowsBehindHeaders(HeaderTest):
    rules = "block\npass in on lan allow-opts\npass out on wan allow-opts nat-to (wan)"

    def runTest(self):
        options = behind(authenticated(raw_udp(C6, R6, 6, 53)), 60, bytes([0, 0, 1, 4, 0, 0, 0, 0]))
        packets = [authenticated(raw_udp(C, R, 5, 53)), authenticated(raw_udp(C6, R6, 5, 53)), options]
        packets += [chained(raw_udp(C6, R6, 7, 53), sizes, HOP_BY_HOP) for sizes in ([8] * 6, [8, 600])]
        for packet in packets:
            self.send(packet)
            out = self.poll(20).ip
            if out[0] >> 4 == 4:
                self.send(ip(R, WAN) / ICMP(type=3, code=4) / out)
            else:
                self.send(ip(R6, WAN6) / ICMPv6PacketTooBig() / out)
            error = self.poll(20)
            self.assertEqual((error.interface, error.ip[12 - len(packet) :]), ("lan", packet[12:]))


class FragmentsWithoutReassembly(HeaderTest):
    rules = "set reassemble no\nblock\npass out\npass in proto udp no state\nblock in proto udp to port 22"

    def runTest(self):
        atomic = bytes(8)
        self.expect_intact(behind(raw_udp(C6, R6, 5, 53), FRAGMENT, atomic))
        self.expect_dropped(behind(raw_udp(C6, R6, 5, 22), FRAGMENT, atomic), "match")
        self.expect_dropped(
            behind(behind(raw_udp(C6, R6, 5, 53), FRAGMENT, atomic), FRAGMENT, atomic), "ip-option"
        )
        self.expect_dropped(ip(C6, R6) / IPv6ExtHdrFragment(nh=17, offset=3) / bytes(8), "match")

        unsplittable = IP(src=C, dst=R, flags="MF+DF") / UDP() / bytes(8)
        self.expect_dropped(unsplittable, "fragment")
        self.pfctl("-d")
        self.expect_intact(bytes(unsplittable))
        self.pfctl("-e")
        self.load("pass", "--dialect", "classic")
        self.expect_intact(bytes(unsplittable))


class MessagesOfOneLink(FirewallTest):
    rules = "pass allow-opts"

    def runTest(self):
        for kind in (130, 131, 132, 143, 133, 134, 137):
            for hops in (64, 255):
                packet = IPv6(src=C6, dst=R6, hlim=hops) / ICMPv6Unknown(type=kind, msgbody=bytes(36))
                self.expect_dropped(packet, "normalize" if 133 <= kind <= 137 else "ip-option")
        for client, remote in ((C, R), (C6, R6)):
            self.expect_dropped(udp(client, remote, dport=0), "short")
            self.expect_forwarded(udp(client, remote, sport=0), "wan")
