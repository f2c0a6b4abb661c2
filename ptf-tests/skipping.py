"""`set skip`: no checks, no rules and no states on that side, and all of them on the other."""

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from harness import C6, D6, R6, WAN, C, D, R, echo, reply, tcp, udp
from harness.sessions import Connection, SessionTest


def flawed(src, dst):
    """Packets that only a filter minds, and why."""
    yield tcp(src, dst, flags="F"), "normalize"
    yield tcp(src, dst, flags="SF"), "normalize"
    yield tcp(src, dst, dport=0), "short"
    yield udp(src, dst, dport=0), "short"
    if ":" in src:
        yield IPv6(src=src, dst=dst, nh=1) / bytes(echo(C, R))[20:], "normalize"
    else:
        yield IP(src=src, dst=dst, proto=17, frag=1, flags="DF") / bytes(8), "fragment"


class OnlyAFilteredSideChecks(SessionTest):
    rules = "set skip on { lan dmz }\npass flags any no state"

    def runTest(self):
        for client, host, remote in ((C, D, R), (C6, D6, R6)):
            for packet, _ in flawed(client, host):
                self.send(packet)
                arrival = self.poll(20)
                self.assertEqual((arrival.interface, arrival.ip[12:]), ("dmz", bytes(packet)[12:]))
            for packet, reason in (*flawed(client, remote), *flawed(remote, client)):
                self.expect_dropped(packet, reason)


class WhatNoRouterForwardsIsStillDropped(SessionTest):
    rules = OnlyAFilteredSideChecks.rules

    def runTest(self):
        for _ in range(2):
            for src, dst in (("127.0.0.1", D), (C, "127.0.0.1"), ("::1", D6), (C6, "::1")):
                self.expect_dropped(tcp(src, dst, flags="F"), "bad-address", on="lan")
            self.expect_dropped(IP(src=C, dst=D, chksum=1) / UDP(), "ip-cksum")
            self.pfctl("-d", check=False)


class AStateDoesNotApplyThere(SessionTest):
    rules = "block\npass in on lan\npass out on wan\npass out on wan proto udp nat-to (wan)"

    def runTest(self):
        server = Connection(self, C, R).server
        stray, translated = server.segment("A", b"x", seq=10**9), self.expect_forwarded(udp(C, R))
        for skipped in ("lan", "wan"):
            self.load(f"set skip on {skipped}\nblock")
            self.expect_dropped(stray, "state-mismatch")
            self.expect_forwarded(server.segment("A", b"x"), "lan")
        self.load("set skip on { lan wan }\nblock")
        self.expect_forwarded(stray, "lan")
        # But for one that translates.
        self.assertEqual(self.expect_forwarded(udp(C, R)).src, WAN)
        self.assertEqual(self.expect_forwarded(reply(translated)).dst, C)
        self.load("block")
        self.expect_dropped(stray, "state-mismatch")
        self.expect_forwarded(server.segment("A", b"x"), "lan")
