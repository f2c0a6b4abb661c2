"""nat, rdr and binat, each in its dialect's order of translation and filtering."""

import itertools

from scapy.layers.inet import IP, UDP

from harness import (
    C2,
    C6,
    LAN,
    R2,
    R6,
    S6,
    WAN,
    WAN6,
    C,
    D,
    R,
    S,
    bad_checksums,
    echo,
    raw_udp,
    reply,
    tcp,
    udp,
)
from harness.frames import Arrival
from harness.sessions import Connection, SessionTest, ends

OPEN = "block all\npass in on lan\npass out on wan\n"


class NatInBothDialects(SessionTest):
    def runTest(self):
        dialects = (
            OPEN + "match out on wan inet nat-to (wan)\nmatch out on wan inet6 nat-to (wan:0)",
            "nat on wan inet -> (wan)\nnat on wan inet6 -> (wan:0)\n" + OPEN,
        )
        for port, rules in enumerate(dialects, 40000):
            self.load(rules)
            for client, remote, public in ((C, R, WAN), (C6, R6, WAN6)):
                connection = Connection(self, client, remote, port)
                self.assertEqual(connection.syn.src, public)
                self.assertGreater(connection.syn.sport, 50000)
                out = self.expect_forwarded(udp(client, remote, port))
                query = self.expect_forwarded(echo(client, remote, id=port))
                self.assertEqual((out.src, query.src), (public, public))

                before = self.punts()
                connection.carry(connection.server, "PA", b"data")
                self.assertEqual(
                    ends(self.expect_forwarded(reply(out), to="lan")), (remote, 7000, client, port)
                )
                answer = self.expect_forwarded(reply(query), to="lan")
                self.assertEqual((answer.dst, answer.payload.id), (client, port))
                self.assertEqual(self.punts(), before)


class ChecksumsArePatchedNotRepaired(SessionTest):
    rules = OPEN + "match out on wan inet nat-to (wan)"

    def runTest(self):
        self.assertEqual(
            self.expect_forwarded(IP(src=C, dst=R) / UDP(sport=1, dport=2, chksum=0))[UDP].chksum, 0
        )
        self.send(IP(src=C, dst=R) / UDP(sport=1, dport=2, chksum=0x1234) / b"corrupt")
        arrival = self.poll(timeout=20)
        self.assertIsInstance(arrival, Arrival)
        self.assertTrue(bad_checksums(arrival.ip))


class ClassicFiltersSeeTheRedirectedPacket(SessionTest):
    def runTest(self):
        start = f"rdr on wan proto tcp to (wan) port 80 -> {S} port 8080\nblock in\npass out\n"
        self.load(start + "pass in proto tcp to port 80")
        self.expect_dropped(tcp(R, WAN), "match")
        self.load(start + f"pass in proto tcp to {S} port 8080")
        self.assertEqual(ends(Connection(self, R, WAN).syn), (R, 40000, S, 8080))


class ModernRulesSeeEarlierTranslations(SessionTest):
    def runTest(self):
        nat, block = "match out on wan inet nat-to (wan)\n", f"block out on wan from {C}\n"
        self.load("pass\n" + nat + block)
        self.assertEqual(self.expect_forwarded(udp(C, R, 1)).src, WAN)
        self.load("pass\n" + block + nat)
        self.expect_dropped(udp(C, R, 2), "match")
        self.load("pass no state\n" + nat)
        self.assertEqual(ends(self.expect_forwarded(udp(C, R, 3))), (C, 3, R, 7000))


class Reflection(SessionTest):
    rules = f"""block all
        pass in on lan inet proto tcp from lan:network to {WAN} port 80 rdr-to {S}
        pass out on lan inet proto tcp to {S} port 80 received-on lan nat-to (lan)"""

    def runTest(self):
        syn = self.expect_forwarded(tcp(C, WAN), to="lan")
        self.assertEqual((syn.src, syn.dst, syn.dport), (LAN, S, 80))
        self.assertEqual(ends(self.expect_forwarded(reply(syn), to="lan")), (WAN, 80, C, 40000))


class ClassicExceptions(SessionTest):
    rules = f"""no nat on wan from {C2} to any
        nat on wan inet from lan:network to any -> (wan)
        no rdr on wan from {R2} to any
        rdr pass on wan inet proto udp to port 7000 -> {S}
        block in on wan"""

    def runTest(self):
        self.assertEqual(self.expect_forwarded(udp(C2, R)).src, C2)
        # No filter rule keeps state here, and translation does all the same.
        self.assertEqual(self.expect_forwarded(reply(self.expect_forwarded(udp(C, R, dport=9)))).dst, C)
        self.assertEqual(self.expect_forwarded(udp(R, WAN), to="lan").dst, S)
        self.expect_dropped(udp(R2, WAN), "match")


class Binat(SessionTest):
    def runTest(self):
        public = "198.51.100.80"
        dialects = (
            f"pass\npass on wan from {S} to any binat-to {public}",
            f"binat on wan from {S} to any -> {public}\npass",
        )
        for port, rules in enumerate(dialects, 100):
            self.load(rules)
            self.assertEqual(ends(Connection(self, S, R, port).syn), (public, port, R, 80))
            self.assertEqual(ends(Connection(self, R2, public, port).syn), (R2, port, S, 80))


class BinatMapsAWholePrefix(SessionTest):
    rules = "pass\npass on wan inet6 from 2001:db8:1::/64 to any binat-to 2001:db8:99::/64"

    def runTest(self):
        self.assertEqual(Connection(self, C6, R6).syn.src, "2001:db8:99::2")
        self.assertEqual(Connection(self, R6, "2001:db8:99::80").syn.dst, S6)


class PortRanges(SessionTest):
    rules = f"""pass
        pass out on wan inet from {C} nat-to (wan) static-port
        pass out on wan inet from {C2} nat-to (wan) static-port
        pass in on wan inet proto udp to port 2000:2009 rdr-to {S} port 4000:*
        pass in on wan inet proto udp to port 3000:3009 rdr-to {D} port 4000"""

    def runTest(self):
        self.assertEqual(ends(self.expect_forwarded(udp(C, R, 500, 500))), (WAN, 500, R, 500))
        self.expect_dropped(udp(C2, R, 500, 500), "translate")
        self.assertEqual(ends(self.expect_forwarded(udp(C2, R2, 500, 500))), (WAN, 500, R2, 500))
        self.assertEqual(ends(self.expect_forwarded(udp(R, WAN, 1, 2007))), (R, 1, S, 4007))
        self.assertEqual(ends(self.expect_forwarded(udp(R, WAN, 1, 3007))), (R, 1, D, 4000))


class AQueryGetsANewIdUnlessUnderClassicBinat(SessionTest):
    def runTest(self):
        for rules in (
            "pass out on wan inet nat-to (wan) static-port",
            "pass out on wan inet nat-to (wan) static-port sticky-address",
            "nat on wan inet -> (wan) static-port",
        ):
            self.load(rules)
            self.pfctl("-F", "states")
            for client, out in [(each, self.expect_forwarded(echo(each, R, id=7))) for each in (C, C2)]:
                back = self.expect_forwarded(reply(out))
                self.assertEqual((out.src, back.dst, back.payload.id), (WAN, client, 7))
        self.load(f"binat on wan from {C} -> 198.51.100.9")
        self.assertEqual(self.expect_forwarded(echo(C, R2, id=7)).payload.id, 7)


class RedirectedFlowsThatWouldLookAlike(SessionTest):
    def runTest(self):
        for more in ("", "pass in modulate state (max-src-states 9)"):
            self.load(f"rdr on wan proto {{ tcp udp }} to port 81:83 -> {S} port 80\n{more}")
            self.pfctl("-F", "states")
            connections = [Connection(self, R, WAN, 999, port) for port in (81, 82, 83)]
            first, *others = (each.syn.sport for each in connections)
            self.assertEqual((first, len({port for port in others if port > 50000})), (999, 2))
            before = self.punts()
            for each in connections:
                each.carry(each.server, "PA", b"hello")
                each.carry(each.client)
            self.assertEqual(self.punts(), before)
            # A burst gets one port.
            self.expect_forwarded(udp(R, WAN, 999, 81))
            burst = self.exchange(raw_udp(R, WAN, 999, 82, bytes([n])) for n in range(8))
            self.assertEqual(len({each.packet.sport for each in burst} - {999}), 1)
            self.assertEqual(len(burst), 8)
            self.assertEqual(ends(self.expect_forwarded(reply(burst[0].packet))), (WAN, 82, R, 999))

        # The outbound rules see the new port.
        self.load(f"rdr on wan proto udp to port 81:83 -> {S} port 80\nblock out proto udp from port != 998")
        self.expect_forwarded(udp(R2, WAN, 998, 81))
        self.expect_dropped(udp(R2, WAN, 998, 82), "match")

        self.load(f"pass in on wan inet proto udp to port 81:83 rdr-to {S} port 80")
        self.expect_forwarded(udp(R2, WAN, 999, 81))
        self.expect_dropped(udp(R2, WAN, 999, 82), "state-insert")


class PortsAreUnpredictable(SessionTest):
    rules = OPEN + "match out on wan inet nat-to (wan)"

    def runTest(self):
        ports = [each.flow[2] for each in self.exchange(raw_udp(C, R, 1000 + n, 53) for n in range(200))]
        self.assertEqual(len(set(ports)), 200)
        self.assertTrue(50001 <= min(ports) < 52000 and 63500 < max(ports) <= 65535)
        self.assertGreater(len({after - before for before, after in itertools.pairwise(ports)}), 180)


class AnExhaustedPoolDropsCountsAndRecovers(SessionTest):
    rules = OPEN + "pass out on wan inet proto udp nat-to (wan) port 6000:6003"

    def runTest(self):
        ports = {self.expect_forwarded(udp(C, R, 100 + n)).sport: 100 + n for n in range(4)}
        self.assertEqual(sorted(ports), [6000, 6001, 6002, 6003])
        self.expect_dropped(udp(C, R, 104), "translate")
        self.expect_forwarded(udp(C, R2, 104))
        self.pfctl("-k", "key", "-k", f"udp {R}:7000 <- {C}:{ports[6002]}")
        self.assertEqual(self.expect_forwarded(udp(C, R, 104)).sport, 6002)


class APortThatAPlainFlowHoldsIsNotGivenOut(SessionTest):
    rules = "pass\npass out on wan inet proto udp from lan:network nat-to 192.0.2.1 port 6000:6001"

    def runTest(self):
        # A plain flow whose replies look like those of the pool's first port.
        for remote_port in range(7000, 7008):
            self.expect_forwarded(udp("192.0.2.1", R, 6000, remote_port), on="dmz")
            self.assertEqual(self.expect_forwarded(udp(C, R, 100, remote_port)).sport, 6001)
