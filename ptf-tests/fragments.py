"""Fragments are reassembled, filtered whole, and fragmented again."""

import itertools
import random

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment

from harness import (
    C6,
    D6,
    LAN,
    LAN6,
    NET,
    R6,
    WAN,
    WAN6,
    C,
    D,
    FirewallTest,
    R,
    bad_checksums,
    echo,
    reply,
    udp,
)
from harness.net_reload import load_net

DATA = random.Random(1).randbytes(3000)
PAIRS = ((C, R), (C6, R6))
PORT_RULE = "block all\npass proto udp to port 5060\n"
_idents = itertools.count(1)


def fragment(packet, ident, start, data, more=True, flags=0):
    if packet.version == 4:
        fields = {"id": ident, "proto": IP(bytes(packet)).proto, "frag": start // 8, "flags": more | flags}
        return IP(src=packet.src, dst=packet.dst, **fields) / data
    header = IPv6ExtHdrFragment(id=ident, nh=bytes(packet)[6], offset=start // 8, m=more)
    return IPv6(src=packet.src, dst=packet.dst) / header / data


def cut(packet, step=1200, flags=0):
    ident, data = next(_idents), bytes(packet)[20 if packet.version == 4 else 40 :]
    return [
        fragment(packet, ident, at, data[at : at + step], at + step < len(data), flags)
        for at in range(0, len(data), step)
    ]


def sip(src, dst, port=5060, payload=DATA):
    return udp(src, dst, dport=port, payload=payload)


class FragmentTest(FirewallTest):
    def send_all(self, packets):
        for packet in packets:
            self.send(packet)

    def receive_datagram(self, on):
        """Joins fragments, which must come in order and without overlap. Sets `self.fragments`."""
        self.fragments, data, more = [], b"", True
        while more:
            packet = self.receive(on)
            self.fragments.append(packet)
            if packet.version == 4:
                start, more, proto, skip = packet.frag, packet.flags.MF, packet.proto, 20
            else:
                header = packet[IPv6ExtHdrFragment]
                start, more, proto, skip = header.offset, header.m, header.nh, 48
            self.assertEqual((8 * start, packet.id), (len(data), self.fragments[0].id))
            data += bytes(packet)[skip:]
        ends = {"src": packet.src, "dst": packet.dst}
        whole = bytes((IP(proto=proto, **ends) if packet.version == 4 else IPv6(nh=proto, **ends)) / data)
        self.assertEqual(bad_checksums(whole), [])
        return type(packet)(whole)

    def expect_whole(self, pieces, packet, on="wan"):
        self.send_all(pieces)
        self.assertEqual(bytes(self.receive_datagram(on).payload), bytes(packet.payload))

    def expect_drops(self, pieces, **expected):
        before = self.drops()
        self.send_all(pieces)
        self.wait_until(lambda: (self.drops() - before).total() >= sum(expected.values()), "the drops")
        self.assertEqual(self.drops() - before, expected)
        self.assertIsNone(self.poll())

    def waiting(self):
        return self.firewall.info()["net"]["fragments"]


class APortRuleSeesTheDatagramInAnyOrder(FragmentTest):
    slow_on_bmv2 = True
    rules = PORT_RULE

    def runTest(self):
        for client, remote in PAIRS:
            for port, order in enumerate(itertools.permutations(range(3)), 1):
                packet = udp(client, remote, port, 5060, DATA)
                pieces = cut(packet)
                self.expect_whole([pieces[place] for place in order], packet)
                # IPv4 fills the link's MTU. IPv6 must keep to the sizes that its sender chose.
                sizes = [1500, 1500, 68] if packet.version == 4 else [len(each) for each in pieces]
                self.assertEqual([len(each) for each in self.fragments], sizes)
            self.expect_drops(cut(sip(client, remote, 5061)), match=1)


class WithoutReassemblyNoFragmentMatchesAPortRule(FragmentTest):
    slow_on_bmv2 = True
    rules = f"set reassemble no\n{PORT_RULE}pass proto udp to {{ {D} {D6} }}"

    def runTest(self):
        for client, remote in PAIRS:
            self.expect_drops(cut(sip(client, remote)), match=3)
        # In IPv6, only the first fragment has a protocol.
        for piece in (cut(sip(C, D))[1], cut(sip(C6, D6))[0]):
            self.assertEqual(bytes(self.expect_forwarded(piece, to="dmz").payload), bytes(piece.payload))
        self.expect_dropped(cut(sip(C6, D6))[1], "match")


class CuttingAFragmentNeverMakesAFirstOne(FragmentTest):
    rules = "set reassemble no\npass no state\nblock proto udp to port 5060"

    def runTest(self):
        load_net(self, NET.replace("port = 3\n", "port = 3\nmtu = 1280\n"))
        # The second piece would start at offset 65,536, which the header writes as 0.
        hidden = sip(C, D, payload=DATA[:40])
        self.expect_drops([fragment(hidden, 1, 65536 - 1256, bytes(1256) + bytes(hidden)[20:])], fragment=1)


class ClassicScrubRulesChoose(FragmentTest):
    rules = f"no scrub to {D}\nscrub in on lan all fragment reassemble\n{PORT_RULE}"

    def runTest(self):
        for client, remote in PAIRS:
            self.expect_whole(cut(sip(client, remote))[::-1], sip(client, remote))
            self.expect_drops(cut(sip(remote, client)), match=3)
        self.expect_drops(cut(sip(C, D)), match=3)


class AnOutboundScrubRuleReassembles(FragmentTest):
    rules = f"""
        scrub on wan all fragment reassemble
        nat on wan inet from {C} -> (wan)
        pass
        block in on lan to {R6} fragment
        block out on wan proto udp to port 53
        """

    def runTest(self):
        self.send_all(cut(sip(C, R))[::-1])
        self.assertEqual(self.receive_datagram("wan").src, WAN)
        self.expect_drops(cut(sip(C, R, 53)), match=1)
        self.expect_drops(cut(sip(C6, R6)), match=3)
        self.expect_forwarded(cut(sip(C, D))[1], to="dmz")


class ASkippedInterfaceLeavesItToTheNext(FragmentTest):
    rules = f"set skip on {{ lan dmz }}\n{PORT_RULE}"

    def runTest(self):
        self.expect_forwarded(cut(sip(C, D))[1], to="dmz")
        self.expect_whole(cut(sip(C, R))[::-1], sip(C, R))


class OverlapsNeverReachAHost(FragmentTest):
    rules = PORT_RULE

    def runTest(self):
        packet = sip(C, R)
        first, middle, last = cut(packet)
        forged = fragment(packet, first.id, 0, bytes(UDP(sport=1, dport=22, len=3008)) + bytes(8))
        straddling = fragment(packet, first.id, 1192, bytes(8) + bytes(middle.payload))
        self.expect_whole([first, forged, straddling, last], packet)

        packet = sip(C6, R6)
        first, middle, last = cut(packet)
        self.expect_drops([first, fragment(packet, first.id, 1192, bytes(16)), middle, last], fragment=4)


class DontFragmentNeedsNoDf(FragmentTest):
    rules = PORT_RULE

    def runTest(self):
        for refusing, clearing in (
            ("", "set reassemble yes no-df"),
            ("scrub in all", "scrub in all no-df"),
            ("scrub out all\npass in quick", "scrub out all no-df\npass in quick"),
        ):
            self.load(f"{refusing}\n{PORT_RULE}")
            self.expect_drops(cut(sip(C, R), flags=2), fragment=3)
            self.load(f"{clearing}\n{PORT_RULE}")
            self.expect_whole(cut(sip(C, R), flags=2), sip(C, R))
            self.assertFalse(any(each.flags.DF for each in self.fragments))


class FragmentsWaitWithinLimits(FragmentTest):
    rules = f"set timeout frag 1\n{PORT_RULE}"

    def runTest(self):
        self.wait_until(lambda: not self.waiting(), "the fragments of other tests to expire")
        self.expect_drops([cut(sip(*pair))[0] for pair in PAIRS], fragment=2)

        self.load(f"set limit frags 4\n{PORT_RULE}")
        datagrams = [cut(sip(C, R, payload=DATA[:2000])) for _ in range(6)]
        self.expect_drops([first for first, _ in datagrams], memory=2)
        for _, last in datagrams[2:]:
            self.expect_whole([last], sip(C, R, payload=DATA[:2000]))
        self.assertEqual(self.waiting(), 0)


class FragmentsAreTranslated(FragmentTest):
    rules = f"block all\npass in on lan\npass out inet nat-to {WAN}\npass out inet6 nat-to {WAN6}"

    def runTest(self):
        for (client, remote), public in zip(PAIRS, (WAN, WAN6), strict=True):
            self.send_all(cut(sip(client, remote))[::-1])
            out = self.receive_datagram("wan")
            self.assertEqual((out.src, bytes(out[UDP].payload)), (public, DATA))
            answer = udp(remote, client, 5060, 40000, DATA)
            self.expect_whole(cut(reply(out, payload=DATA), 1000), answer, on="lan")
            self.assertEqual(len(self.fragments), 3 if out.version == 4 else 4)


class TheLargestDatagramsPassAndArePinged(FragmentTest):
    rules = "pass"

    def runTest(self):
        for (client, remote), own in zip(PAIRS, (LAN, LAN6), strict=True):
            packet = sip(client, remote, payload=(DATA * 22)[:65480])
            self.expect_whole(cut(packet, 1448), packet)
            ping = echo(client, own, payload=DATA)
            self.expect_whole(cut(ping), reply(ping), on="lan")


class ANarrowLinkCutsIpv4AndRefusesIpv6(FragmentTest):
    rules = "pass"

    def runTest(self):
        load_net(self, NET.replace("port = 3\n", "port = 3\nmtu = 1280\n"))
        for pieces, packet in (([sip(C, D, payload=DATA[:1400])], None), (cut(sip(C, D), 1480), sip(C, D))):
            self.expect_whole(pieces, packet or pieces[0], on="dmz")
            self.assertEqual(len(self.fragments[0]), 1276)

        self.expect_whole(cut(sip(C6, D6), 1232), sip(C6, D6), on="dmz")
        self.send_all(cut(sip(C6, D6), 1240))
        self.assertEqual(self.receive("lan").mtu, 1280)
