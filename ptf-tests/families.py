"""af-to: NAT64 and NAT46, by RFC 7915, RFC 6146 and RFC 6052."""

from ipaddress import ip_address

from scapy.layers.inet import IP, UDP, IPOption_NOP, defragment, fragment
from scapy.layers.inet6 import (
    ICMPv6Unknown,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
    defragment6,
    fragment6,
)

from harness import C2_6, C6, D6, DMZ6, GATEWAY, NET, V6, WAN, R, bad_checksums, echo, reply, tcp, udp
from harness.net_reload import load_net
from harness.sessions import Connection, SessionTest, ends
from harness.wire_checks import checksum

NAT64 = "block all\npass in on inside inet6 to 64:ff9b::/96 af-to inet from (wan) allow-opts\n"
NAT46 = f"block all\npass in on wan inet to 198.51.100.20 af-to inet6 from {DMZ6} to {D6}\n"
OUTER = "198.51.100.20"


def embedded(address):
    return str(ip_address("64:ff9b::") + int(ip_address(address)))


R64 = embedded(R)


def error(src, quoted, kind, code, word=0):
    """An ICMP error about a packet that has left the firewall."""
    if quoted.version == 4:
        rest = word.to_bytes(4) + bytes(quoted)
        message = bytes((kind, code)) + checksum(bytes((kind, code)) + rest).to_bytes(2) + rest
        return IP(src=src, dst=quoted.src, proto=1) / message
    return IPv6(src=src, dst=quoted.src) / ICMPv6Unknown(
        type=kind, code=code, msgbody=word.to_bytes(4) + bytes(quoted)
    )


def read_error(packet):
    """Its type, its code and the word after them, and the packet that it quotes."""
    message = bytes(packet.payload)
    return (message[0], message[1], int.from_bytes(message[4:8])), type(packet)(message[8:])


class FlowsStartInTheSwitch(SessionTest):
    def runTest(self):
        for rules, client, target, seen in ((NAT64, C6, R64, (WAN, R)), (NAT46, R, OUTER, (DMZ6, D6))):
            self.load(rules)
            before = self.punts()
            connection = Connection(self, client, target)
            self.assertEqual((connection.syn.src, connection.syn.dst), seen)
            self.assertGreater(connection.syn.sport, 50000)
            connection.carry(connection.server, "PA", b"data")
            self.expect_dropped(connection.server.segment("A", b"x", seq=1 << 30), "state-mismatch")
            out = self.expect_forwarded(udp(client, target))
            self.assertEqual(ends(self.expect_forwarded(reply(out))), (target, 7000, client, 40000))
            query = self.expect_forwarded(echo(client, target, id=77, seq=5))
            answer = self.expect_forwarded(reply(query))
            self.assertEqual(
                (answer.src, answer.dst, answer.payload.id, answer.payload.seq), (target, client, 77, 5)
            )
            self.assertEqual(answer.payload.type, 129 if client == C6 else 0)
            self.assertEqual(self.punts(), before)


class TheControllerTranslatesAlike(SessionTest):
    rules = NAT64.replace("allow-opts", "keep state (max-src-states 9, if-bound)")

    def runTest(self):
        connection = Connection(self, C6, R64)
        [state] = self.states()
        self.assertIn(f"tcp {WAN}:{connection.syn.sport} ({C6}[40000]) -> {R}:80 ({R64}[80])", state["text"])
        self.assertEqual((state["new_dst"]["address"], state["dst"]["address"]), (R, R64))
        query = self.expect_forwarded(echo(C6, R64), to="wan")
        self.assertEqual(self.expect_forwarded(reply(query), to="lan").src, R64)
        self.expect_dropped(udp(C6, embedded(WAN)), "no-route", answered=True)
        self.assertEqual(read_error(self.receive("lan"))[0], (1, 0, 0))
        self.pfctl("-k", C6)
        self.expect_dropped(reply(query), "match")


class StatesAreKilledByTheNewFamily(SessionTest):
    rules = NAT64.replace("(wan)", "(wan) sticky-address")

    def runTest(self):
        out = self.expect_forwarded(udp(C6, R64))
        self.assertIn("killed 1 src", self.firewall.pfctl("-K", C6, "-K", WAN)[2])
        self.pfctl("-k", "key", "-k", f"udp {WAN}:{out.sport} -> {R}:7000")
        self.assertEqual(self.states(), [])


class HeadersFollowTheRfc(SessionTest):
    rules = NAT64

    def runTest(self):
        out = self.expect_forwarded(
            IPv6(src=V6, dst=R64, tc=0xB9, fl=9, hlim=9) / UDP() / bytes(1300), to="wan"
        )
        self.assertEqual((out.tos, out.ttl, out.flags, out.len), (0xB9, 8, "DF", 1328))
        back = reply(out)
        back.tos = 0x21
        back = self.expect_forwarded(back, to="vlan10")
        self.assertEqual((back.tc, back.fl, back.hlim), (0x21, 0, 63))
        self.assertEqual(self.expect_forwarded(udp(C6, R64, payload=bytes(1232))).flags, 0)

        chain = IPv6(src=C6, dst=R64) / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt()
        out = self.expect_forwarded(chain / UDP(sport=1, dport=2) / b"data")
        self.assertEqual((out.ihl, out.proto, out.load), (5, 17, b"data"))
        bare = (
            IP(src=R, dst=WAN, options=[IPOption_NOP()] * 8)
            / UDP(sport=2, dport=out.sport, chksum=0)
            / b"back"
        )
        back = self.expect_forwarded(bare, to="lan")
        self.assertEqual((back.nh, back.load), (17, b"back"))
        self.assertNotEqual(back[UDP].chksum, 0)

        self.expect_dropped(IPv6(src=C6, dst=R64) / IPv6ExtHdrRouting(type=2) / UDP(), "translate")
        self.expect_dropped(IPv6(src=C6, dst=R64) / ICMPv6Unknown(type=139, msgbody=bytes(12)), "translate")
        self.expect_dropped(udp(C6, embedded("240.0.0.1")), "bad-address")
        for inside in (WAN, "127.0.0.1", "224.0.0.1"):
            self.expect_dropped(udp(C6, embedded(inside)), "no-route", answered=True)
            self.assertEqual(read_error(self.receive("lan"))[0], (1, 0, 0))
        self.expect_dropped(udp(C6, R64, 9, ttl=1), "ttl", answered=True)
        self.assertEqual(read_error(self.receive("lan"))[0], (3, 0, 0))


class NoProtocolBecomesAHeader(SessionTest):
    def runTest(self):
        hidden = bytes((6, 0, 0, 0, 0, 0, 0, 0)) + bytes(tcp(R, OUTER, dport=22).payload)
        for state in ("keep state (source-track)", ""):
            self.load(f"{NAT46.strip()} allow-opts {state}\nblock in proto tcp to port 22")
            for proto in (0, 2, 43, 44, 60):
                self.expect_dropped(IP(src=R, dst=OUTER, proto=proto) / hidden, "translate")
            self.assertEqual(self.expect_forwarded(IP(src=R, dst=OUTER, proto=50) / hidden).nh, 50)


class EveryPrefixLength(SessionTest):
    slow_on_bmv2 = True

    def runTest(self):
        # RFC 6052, section 2.4.
        for prefix, address in (
            ("2001:db8::/32", "2001:db8:c000:221::"),
            ("2001:db8:100::/40", "2001:db8:1c0:2:21::"),
            ("2001:db8:122::/48", "2001:db8:122:c000:2:2100::"),
            ("2001:db8:122:300::/56", "2001:db8:122:3c0:0:221::"),
            ("2001:db8:122:344::/64", "2001:db8:122:344:c0:2:2100:0"),
            ("2001:db8:122:344::/96", "2001:db8:122:344::c000:221"),
        ):
            for port, state in enumerate(("", "keep state (source-track)"), 1):
                self.load(
                    f"block all\npass in on lan inet6 to {prefix} af-to inet from {WAN} {state}\n"
                    f"pass in on dmz inet af-to inet6 from {DMZ6} to {prefix} {state}"
                )
                self.assertEqual(self.expect_forwarded(udp(C6, address, port), to="wan").dst, "192.0.2.33")
                out = self.expect_forwarded(udp("10.0.2.2", "192.0.2.33", port), to="wan")
                self.assertEqual(out.dst, address)
            self.pfctl("-F", "states")
        self.load(f"block all\npass in inet6 af-to inet from {{ {WAN} 198.51.100.2 }} to 203.0.113.0/24")
        outs = [self.expect_forwarded(udp(C6, "2001:db8:64::909", port)) for port in (1, 2)]
        self.assertEqual(
            {(each.src, each.dst) for each in outs}, {(WAN, "203.0.113.9"), ("198.51.100.2", "203.0.113.9")}
        )


class ErrorsAreTranslated(SessionTest):
    rules = NAT64

    def runTest(self):
        for sent in (udp(C6, R64), tcp(C6, R64), echo(C6, R64)):
            out = self.expect_forwarded(sent)
            for came, goes in (
                ((3, 3, 0), (1, 4, 0)),
                ((3, 13, 0), (1, 1, 0)),
                ((3, 2, 0), (4, 1, 6)),
                ((3, 4, 1400), (2, 0, 1420)),
                ((3, 4, 576), (2, 0, 1280)),
                ((11, 0, 0), (3, 0, 0)),
                ((12, 0, 8 << 24), (4, 0, 7)),
            )[: 7 if UDP in sent else 1]:
                got = self.expect_forwarded(error(GATEWAY, out, *came), to="lan")
                head, quoted = read_error(got)
                self.assertEqual((got.src, got.dst, head), (embedded(GATEWAY), C6, goes))
                self.assertEqual((quoted.src, quoted.dst, bytes(quoted.payload)), (C6, R64, bytes(sent)[40:]))
        self.expect_dropped(error(GATEWAY, out, 4, 0), "translate")
        self.expect_dropped(error(GATEWAY, out, 12, 0, 10 << 24), "translate")

        sent = reply(self.expect_forwarded(udp(C6, R64)))
        back = self.expect_forwarded(sent)
        for came, goes in (
            ((1, 4, 0), (3, 3, 0)),
            ((2, 0, 1300), (3, 4, 1280)),
            ((4, 0, 24), (12, 0, 16 << 24)),
        ):
            got = self.expect_forwarded(error(C2_6, back, *came), to="wan")
            head, quoted = read_error(got)
            self.assertEqual((got.src, got.dst, head), (WAN, R, goes))
            self.assertEqual((quoted.src, quoted.dst, bytes(quoted.payload)), (R, WAN, bytes(sent)[20:]))
            self.assertEqual(bad_checksums(bytes(quoted)), [])


class FragmentsAndThePathMtu(SessionTest):
    rules = NAT64

    def pieces(self, packets, count):
        for each in packets:
            self.send(each)
        return [each.packet for each in self.collect(count)]

    def runTest(self):
        data = bytes(range(250)) * 12
        pieces = self.pieces(fragment6(udp(C6, R64, payload=data), 1280), 3)
        self.assertEqual({(each.len <= 1260, "DF" in each.flags) for each in pieces}, {(True, False)})
        [out] = defragment(pieces)
        self.assertEqual((out.load, bad_checksums(bytes(out))), (data, []))

        for size, sent, count in (
            (3000, lambda packet: fragment(packet, 1480), 3),
            (1400, lambda packet: [packet], 2),
        ):
            pieces = self.pieces(sent(reply(out, payload=data[:size])), count)
            self.assertLessEqual(max(map(len, pieces)), 1280)
            back = defragment6(pieces)
            self.assertEqual((back.load, bad_checksums(bytes(back))), (data[:size], []))

        whole = reply(out, payload=bytes(1452))
        whole.flags = "DF"
        self.assertEqual(len(self.expect_forwarded(whole, to="lan")), 1500)
        self.expect_dropped(whole / b"x", "too-big", answered=True)
        self.assertEqual(read_error(self.receive("wan"))[0], (3, 4, 1480))

        narrow = NET.replace("port = 2", "port = 2\nmtu = 1300")
        load_net(self, narrow)
        self.assertEqual(self.expect_forwarded(udp(C6, R64, payload=bytes(1272))).len, 1300)
        self.expect_dropped(udp(C6, R64, payload=bytes(1273)), "too-big", answered=True)
        self.assertEqual(read_error(self.receive("lan"))[0], (2, 0, 1320))

        load_net(
            self,
            narrow.replace("1300", "576")
            .replace(', "2001:db8:2::1/64"', "")
            .replace('"::/0"', "#")
            .replace('"2001:db8:2::fe" =', "#"),
        )
        self.assertEqual(
            [each.len for each in self.pieces([udp(C6, R64, payload=bytes(1232))], 3)], [572, 572, 156]
        )
        self.expect_dropped(udp(C6, R64, payload=bytes(1233)), "too-big", answered=True)
        self.assertEqual(read_error(self.receive("lan"))[0], (2, 0, 1280))
