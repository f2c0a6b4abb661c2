"""What `scrub` and `set` change, and what is dropped before any rule."""

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert, IPOption_RR
from scapy.layers.inet6 import (
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
)
from scapy.layers.l2 import Dot1Q, Ether

from harness import C6, R6, V6, C, FirewallTest, R, V, bad_checksums, ip, reply, tcp, udp

PAIRS = ((C, R), (C6, R6))


def ttl(packet):
    return packet.ttl if packet.version == 4 else packet.hlim


class ScrubsModern(FirewallTest):
    rules = """
    match in on lan scrub (no-df random-id min-ttl 20)
    match on wan scrub (max-mss 1200)
    pass
    """

    def runTest(self):
        # The later packets of each flow get their changes from its state.
        marked = IP(src=C, dst=R, flags="DF", id=7) / UDP(dport=9)
        out = [self.expect_forwarded(marked, to="wan") for _ in range(6)]
        self.assertFalse(any(each.flags.DF for each in out))
        self.assertGreater(len({each.id for each in out}), 3)
        untouched = self.expect_forwarded(IP(src=R, dst="10.0.2.2", flags="DF", id=7) / UDP(), to="dmz")
        self.assertEqual((untouched.flags, untouched.id), ("DF", 7))

        for client, remote in PAIRS:
            for sent, expected in ((1, 19), (19, 19), (30, 29)):
                self.assertEqual(ttl(self.expect_forwarded(udp(client, remote, ttl=sent))), expected)
            for port, (before, mss) in enumerate((([], 1460), ([("NOP", None)], 1460), ([], 536)), 1):
                options = [*before, ("MSS", mss), ("WScale", 7)]
                syn = self.expect_forwarded(tcp(client, remote, port, options=options))
                answer = self.expect_forwarded(reply(syn, options=options))
                for segment in (syn, answer):
                    self.assertLessEqual({("MSS", min(mss, 1200)), ("WScale", 7)}, set(segment[TCP].options))


class ScrubsClassic(ScrubsModern):
    rules = """
    scrub in on lan all no-df random-id min-ttl 20
    scrub on wan all max-mss 1200
    pass
    """


class SetsTosModern(FirewallTest):
    rules = "match in proto udp to port 9 set tos 0xb8\npass"

    def runTest(self):
        for port, expected in ((9, 0xBA), (9, 0xBA), (10, 0x12)):
            out = self.expect_forwarded(IP(src=C, dst=R, tos=0x12) / UDP(dport=port))
            self.assertEqual(out.tos, expected)
            out = self.expect_forwarded(IPv6(src=C6, dst=R6, tc=0x12, fl=5) / UDP(dport=port))
            self.assertEqual((out.tc, out.fl), (expected, 5))


class SetsTosClassic(SetsTosModern):
    rules = "scrub in proto udp to port 9 set-tos 0xb8\npass"


class SetsPriorityModern(FirewallTest):
    rules = "pass\npass out on vlan10 set prio (4, 5)"

    def priority(self, packet):
        self.send(packet)
        return Ether(self.poll(timeout=20).frame)[Dot1Q].prio

    def runTest(self):
        for client, host in ((C, V), (C6, V6)):
            self.assertEqual(self.priority(udp(client, host)), 4)
            syn = self.expect_forwarded(tcp(client, host))
            answer = self.expect_forwarded(reply(syn))
            self.assertEqual(self.priority(reply(answer)), 5)
            self.assertEqual(self.priority(reply(answer, payload=b"data")), 4)
        self.assertEqual(self.priority(IP(src=C, dst=V, tos=0x10) / UDP()), 5)
        # This one leaves through the controller.
        self.send(IP(src=C, dst=V, id=4242, proto=47, flags="MF") / bytes(16))
        self.assertEqual(self.priority(IP(src=C, dst=V, id=4242, proto=47, frag=2) / bytes(8)), 4)


class SetsPriorityClassic(SetsPriorityModern):
    rules = "scrub in all\n" + SetsPriorityModern.rules


class DropsIllegalTcpFlags(FirewallTest):
    rules = "pass flags any no state"

    def runTest(self):
        for client, remote in PAIRS:
            for flags in ("", "F", "P", "U", "FPU", "SR", "SRA", "SF", "FSRPAU"):
                self.expect_dropped(tcp(client, remote, flags=flags), "normalize")
            for flags in ("S", "SEC", "SA", "A", "FPA", "R", "RA"):
                self.expect_forwarded(tcp(client, remote, flags=flags))


class ClearsBitsThatMeanNothing(FirewallTest):
    def runTest(self):
        for skip, dialect, reserved in (
            ("lo", "modern", 0),
            ("lan", "modern", 0),
            ("wan", "classic", 1),  # FreeBSD leaves Accurate ECN's
            ("{ lan wan }", "modern", 15),
        ):
            self.load(f"set skip on {skip}\npass flags any no state", "--dialect", dialect)
            kept = reserved == 15
            for client, remote in PAIRS:
                for flags, urgent in (("A", 3 * kept), ("AU", 3)):
                    sent = bytearray(bytes(TCP(flags=flags, urgptr=3, chksum=0)))
                    sent[12] = 0x5F
                    segment = TCP(bytes(sent))
                    del segment.chksum
                    out = self.expect_forwarded(ip(client, remote) / segment)
                    self.assertEqual((bytes(out)[-8], out[TCP].urgptr), (0x50 | reserved, urgent))
            out = self.expect_forwarded(IP(src=C, dst=R, flags="DF+evil") / UDP())
            self.assertEqual(out.flags, "DF+evil" if kept else "DF")


class DropsBadLengths(FirewallTest):
    rules = "pass flags any no state"

    def runTest(self):
        short = [
            IP(src=C, dst=R, len=200) / UDP(),
            IP(src=C, dst=R, len=19) / UDP(),
            IP(src=C, dst=R, ihl=4) / UDP(),
            IP(src=C, dst=R, len=24) / ICMP(),
            IP(src=C, dst=R, len=32) / TCP(),
            IPv6(src=C6, dst=R6, plen=200) / UDP(),
            IPv6(src=C6, dst=R6, plen=12) / TCP(),
            IPv6(src=C6, dst=R6, plen=8) / IPv6ExtHdrDestOpt(len=1) / UDP(),
        ]
        for client, remote in PAIRS:
            short += [
                ip(client, remote) / each for each in (TCP(dataofs=4), TCP(dataofs=6), UDP(len=7), UDP(len=9))
            ]
        for packet in short:
            self.expect_dropped(packet, "short")
        self.expect_dropped(IP(src=C, dst=R, chksum=1) / UDP(), "ip-cksum")
        self.expect_dropped(IP(src=C, dst=R, frag=8189, proto=17) / bytes(100), "fragment")


class NeverRepairsAChecksum(FirewallTest):
    rules = "match scrub (max-mss 1200)\npass\npass out inet nat-to (wan)"

    def runTest(self):
        for packet, fault in (
            (tcp(C, R, chksum=1, options=[("MSS", 1460)]), "TCP"),
            (ip(C, R) / UDP(chksum=1), "UDP"),
        ):
            self.send(packet)
            self.assertEqual(bad_checksums(self.poll(timeout=20).ip), [fault])
        self.assertEqual(self.expect_forwarded(ip(C, R) / UDP(chksum=0))[UDP].chksum, 0)


class OptionsNeedAllowOpts(FirewallTest):
    rules = "pass\npass proto udp to port 9 allow-opts"

    def runTest(self):
        for header in (
            IP(src=C, dst=R, options=[IPOption_Router_Alert()]),
            IP(src=C, dst=R, options=[IPOption_RR(routers=[R])]),
            ip(C6, R6) / IPv6ExtHdrHopByHop(),
            ip(C6, R6) / IPv6ExtHdrDestOpt(),
        ):
            self.expect_dropped(header / UDP(dport=10), "ip-option")
            out = self.expect_forwarded(header / UDP(dport=9))
            self.assertEqual(bytes(out)[20:], bytes(header / UDP(dport=9))[20:])
        # A state does not let them in either.
        self.expect_forwarded(udp(C, R, 53, 10))
        self.expect_dropped(IP(src=C, dst=R, options=[IPOption_Router_Alert()]) / UDP(dport=10), "ip-option")


class DropsRoutingHeaderZero(FirewallTest):
    rules = "pass allow-opts"

    def runTest(self):
        routed = IPv6ExtHdrRouting(type=0, addresses=[R6]) / UDP()
        for before in (b"", IPv6ExtHdrDestOpt(), IPv6ExtHdrFragment(m=1)):
            self.expect_dropped(ip(C6, R6) / before / routed if before else ip(C6, R6) / routed, "ip-option")
        self.expect_forwarded(ip(C6, R6) / IPv6ExtHdrRouting(type=253) / UDP())
