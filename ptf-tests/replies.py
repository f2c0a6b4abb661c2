"""Resets and ICMP errors that the firewall sends, and ICMP errors that it translates."""

import time

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6PacketTooBig, ICMPv6TimeExceeded
from scapy.layers.l2 import Ether

from harness import (
    C6,
    D6,
    GATEWAY,
    GATEWAY6,
    LAN,
    LAN6,
    NET,
    R6,
    S6,
    WAN,
    WAN6,
    C,
    D,
    FirewallTest,
    R,
    S,
    V,
    echo,
    ip,
    raw_tcp,
    raw_udp,
    reply,
    tcp,
    udp,
)
from harness.net_reload import load_net

NARROW_LAN = NET.replace("port = 1\n", "port = 1\nmtu = 1300\n")
NAT = f"""
block all
pass in on lan
pass out on wan inet nat-to {WAN} modulate state
pass out on wan inet6 nat-to {WAN6} modulate state
"""


def icmp(packet):
    """Type, code, the number in the second word, and the quote."""
    message = bytes(packet.payload)
    return message[0], message[1], int.from_bytes(message[4:8]), message[8:]


def error_about(packet, src, kind="time exceeded", length=None):
    if packet.version == 4:
        header = ICMP(type=11) if kind == "time exceeded" else ICMP(type=3, code=4, nexthopmtu=1300)
    else:
        header = ICMPv6TimeExceeded() if kind == "time exceeded" else ICMPv6PacketTooBig(mtu=1300)
    return ip(src, packet.src) / header / bytes(packet)[:length]


class ReplyTest(FirewallTest):
    def answer_to(self, packet, reason="match", on="lan"):
        self.expect_dropped(packet, reason, answered=True)
        return self.receive(on)

    def expect_silence(self, packets, marker):
        """Replies leave in order, so the marker's must be the first."""
        for packet in packets:
            self.expect_dropped(packet, on="lan", answered=True)
        self.send(marker)
        self.assertEqual(icmp(self.receive("lan"))[3], bytes(marker))


class ResetsTcp(ReplyTest):
    rules = """
    block return all
    block return-rst (ttl 9) proto tcp to port 81
    pass in proto tcp to port 82
    """

    def runTest(self):
        for client, server in ((C, R), (C6, R6)):
            for fields, ttl, seq, ack in (
                ({}, 64, 0, 1001),
                ({"dport": 81}, 9, 0, 1001),
                ({"dport": 82}, 64, 0, 1001),  # blocked on the way out
                ({"flags": "FA", "seq": 2**32 - 2, "ack": 77, "payload": b"abc"}, 64, 77, 2),
            ):
                sent = tcp(client, server, **fields)
                reset = self.answer_to(sent)
                self.assertEqual((reset.src, reset.sport, reset.dst), (server, sent.dport, client))
                self.assertEqual((reset[TCP].flags, reset[TCP].seq, reset[TCP].ack), ("RA", seq, ack))
                self.assertEqual(reset.ttl if reset.version == 4 else reset.hlim, ttl)
        self.assertEqual(self.answer_to(tcp(V, R), on="vlan10").dst, V)


class RefusesWithIcmp(ReplyTest):
    rules = """
    set block-policy return
    block all
    block return-icmp (host-prohib, admin-unr) proto { tcp udp } to port 81
    block return-icmp6 (addr-unr) inet6 proto udp to port 82
    """

    def runTest(self):
        for sent, source, kind, code in (
            (udp(C, R), LAN, 3, 3),
            (udp(C, WAN), WAN, 3, 3),
            (udp(C, R, payload=bytes(1000)), LAN, 3, 3),
            (IP(src=C, dst=R, proto=47) / bytes(8), LAN, 3, 3),
            (echo(C, R), LAN, 3, 3),
            (tcp(C, R, flags="R"), LAN, 3, 3),
            (tcp(C, R, dport=81), LAN, 3, 10),
            (udp(C6, R6), LAN6, 1, 4),
            (udp(C6, R6, payload=bytes(1400)), LAN6, 1, 4),
            (tcp(C6, R6, dport=81), LAN6, 1, 1),
            (udp(C6, R6, dport=82), LAN6, 1, 3),
        ):
            answer = self.answer_to(sent)
            quote = bytes(sent)[: 576 - 28 if sent.version == 4 else 1280 - 48]
            self.assertEqual(
                (answer.src, answer.dst, icmp(answer)), (source, sent.src, (kind, code, 0, quote))
            )
        self.send(corrupt := ip(C6, R6) / UDP(chksum=1))
        self.assertEqual(icmp(self.poll(20).packet), (1, 4, 0, bytes(corrupt)))


class KeepsSilentWhereItMust(ReplyTest):
    rules = "set reassemble no\nblock return all\nblock drop proto udp to port 81"
    rules += "\nblock return-rst proto tcp to port 82"

    def runTest(self):
        silent = [
            udp(C, R, dport=81),
            tcp(C, R, dport=82, flags="R"),
            tcp(C, R, chksum=1),
            error_about(udp(R, C), C),
            ip(C6, R6) / ICMPv6DestUnreach() / udp(R6, C6),
            IP(src=C, dst=R, frag=8, proto=47) / bytes(8),
            IP(src=C, dst=R, flags="MF", proto=47) / bytes(8),
            udp(C, "10.0.0.255"),
            udp(C, "224.0.0.251"),
            tcp(C6, "ff02::1"),
            udp("10.0.0.255", R),
            udp("0.0.0.0", R),
            Ether(src="02:00:00:00:01:02", dst="ff:ff:ff:ff:ff:ff") / udp(C, R),
        ]
        self.expect_silence(silent, udp(C, R, dport=9))


class ReportsWhatItCannotRoute(ReplyTest):
    rules = "pass"

    def runTest(self):
        for sent, source, kind in ((udp(C, R, ttl=1), LAN, 11), (echo(C6, R6, ttl=1), LAN6, 3)):
            answer = self.answer_to(sent, "ttl")
            self.assertEqual((answer.src, icmp(answer)), (source, (kind, 0, 0, bytes(sent))))
        self.assertEqual(self.expect_forwarded(echo(C, LAN, ttl=1), to="lan")[ICMP].type, 0)

        load_net(self, NET.replace('"0.0.0.0/0"', '"192.0.2.0/24"').replace('"::/0"', '"2001:db8:ee::/48"'))
        self.assertEqual(icmp(self.answer_to(udp(C, R), "no-route"))[:2], (3, 0))
        self.assertEqual(icmp(self.answer_to(udp(C6, R6), "no-route"))[:2], (1, 0))


class AnErrorComesFromTheInterfaceThatItLeavesBy(ReplyTest):
    rules = "block return"

    def runTest(self):
        for sent, source in ((udp(R, C), WAN), (udp(R6, C6), WAN6)):
            self.expect_dropped(sent, "match", on="dmz", answered=True)
            self.assertEqual(self.receive("wan").src, source)


class WithoutAStateARoutersErrorMeetsTheRules(ReplyTest):
    rules = "block\npass in on lan no state\npass out on wan"

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            self.load(self.rules)
            before, expiring = self.drops(), udp(client, remote, ttl=1)
            self.send(expiring)
            self.wait_until(lambda: self.drops() - before == {"ttl": 1, "match": 1}, "both drops")  # noqa: B023
            self.assertIsNone(self.poll())
            # The last is the controller's to decide, which finds that the way out is blocked too.
            for more in (
                "pass out on lan",
                "pass in on lan",
                "pass in keep state (max-src-states 9)\nblock out",
            ):
                self.load(f"{self.rules}\n{more}")
                self.assertEqual(icmp(self.answer_to(expiring, "ttl"))[3], bytes(expiring))


class ReportsItsOwnMtu(ReplyTest):
    rules = "pass"

    def runTest(self):
        load_net(self, NARROW_LAN)
        for header, expected in ((IP(src=D, dst=C, flags="DF"), (3, 4)), (ip(D6, C6), (2, 0))):
            room = 1300 - len(header / UDP())
            self.assertEqual(len(self.expect_forwarded(header / UDP() / bytes(room), to="lan")), 1300)
            answer = self.answer_to(header / UDP() / bytes(room + 1), "too-big", on="dmz")
            self.assertEqual(icmp(answer)[:3], (*expected, 1300))


class TracerouteWorksThroughNat(ReplyTest):
    rules = NAT

    def runTest(self):
        for client, remote, router in ((C, R, GATEWAY), (C6, R6, GATEWAY6)):
            for probe in (udp, echo):
                first = self.answer_to(probe(client, remote, ttl=1), "ttl")
                self.assertEqual(icmp(first)[3], bytes(probe(client, remote, ttl=1)))
                out = self.expect_forwarded(probe(client, remote, ttl=2), to="wan")
                self.assertNotEqual(out.src, client)
                for length in (None, len(ip(client, remote)) + 8):
                    second = self.expect_forwarded(error_about(out, router, length=length), to="lan")
                    self.assertEqual((second.src, second.dst), (router, client))
                    self.assertEqual(icmp(second)[3], bytes(probe(client, remote, ttl=1))[:length])


class PathMtuDiscoveryWorksThroughNat(ReplyTest):
    rules = NAT

    def runTest(self):
        load_net(self, NARROW_LAN)
        for client, remote, router in ((C, R, GATEWAY), (C6, R6, GATEWAY6)):
            syn = self.expect_forwarded(tcp(client, remote), to="wan")
            self.assertNotEqual(syn[TCP].seq, 1000)
            data = reply(self.expect_forwarded(reply(syn), to="lan"), payload=bytes(100))
            out = self.expect_forwarded(data, to="wan")
            error = self.expect_forwarded(error_about(out, router, "too big"), to="lan")
            self.assertEqual((error.dst, icmp(error)[2]), (client, 1300))
            self.assertEqual(icmp(error)[3][-120:], bytes(data[TCP]))

            # The narrow link is the firewall's own: the remote host hears of the packet as it sent it.
            large = reply(out, payload=bytes(1400))
            if large.version == 4:
                large.flags = "DF"
            answer = self.answer_to(large, "too-big", on="wan")
            self.assertEqual((answer.src, icmp(answer)[2]), (syn.src, 1300))
            self.assertTrue(bytes(large).startswith(icmp(answer)[3]))


class AnInsideServersErrorHidesItsAddress(ReplyTest):
    rules = f"""
    block all
    pass in on wan inet proto udp to port 53 rdr-to {S} port 5353
    pass in on wan inet6 proto udp to port 53 rdr-to {S6} port 5353
    pass out on lan
    """

    def runTest(self):
        for remote, public in ((R, WAN), (R6, WAN6)):
            inside = self.expect_forwarded(udp(remote, public, dport=53), to="lan")
            error = self.expect_forwarded(error_about(inside, inside.dst), to="wan")
            self.assertEqual((error.src, error.dst), (public, remote))
            self.assertEqual(icmp(error)[3], bytes(udp(remote, public, dport=53, ttl=63)))


class OnlyASoundErrorAboutAFlowPasses(ReplyTest):
    rules = NAT

    def runTest(self):
        for client, remote, router in ((C, R, GATEWAY), (C6, R6, GATEWAY6)):
            out = self.expect_forwarded(tcp(client, remote), to="wan")
            other_port = tcp(out.src, remote, out.sport, 81, seq=out[TCP].seq)
            self.expect_dropped(error_about(other_port, router), "match")
            far_off = tcp(out.src, remote, out.sport, seq=(out[TCP].seq + 2**30) % 2**32)
            self.expect_dropped(error_about(far_off, router), "state-mismatch")
            self.expect_dropped(bytes(error_about(out, router))[:-1] + b"!", "proto-cksum")
            self.expect_forwarded(error_about(out, router), to="lan")


class EachKindOfReplyHasItsOwnLimit(FirewallTest):
    rules = "pass no state\nblock return proto { tcp udp } to port 81"
    flags = ("--reply-rate", "2")

    def runTest(self):
        def counts():
            return self.firewall.info()["net"]

        for kind, packet in (
            ("reset", raw_tcp(C, R, 1, 81)),
            ("refused", raw_udp(C6, R6, 1, 81)),
            ("time-exceeded", bytes(udp(C, R, ttl=1))),
        ):
            name, limited, began = f"replies-{kind}", counts()["replies-limited"], time.monotonic()
            for _ in range(40):
                self.send(packet)
            self.wait_until(lambda: (now := counts())[name] + now["replies-limited"] == limited + 40)  # noqa: B023
            sent = counts()[name]
            self.assertTrue(2 <= sent <= 2 + 2 * (time.monotonic() - began), sent)
            self.assertEqual(len(self.collect(sent)), sent)
        self.expect_forwarded(udp(C, R), to="wan")
