"""Tags, anchors and the rarer things that a rule can test."""

import json

from harness import C2, C6, NET, R2, R6, C, D, FirewallTest, R, S, V, echo, reply, tcp, udp
from harness.net_reload import load_net


class Tags(FirewallTest):
    rules = f"""
        block
        pass in on lan
        match in on lan from {C} tag TRUSTED
        match in proto udp tagged TRUSTED tag MEDIA
        pass out on wan tagged TRUSTED
        pass out on dmz tagged MEDIA
        pass out on vlan10 ! tagged TRUSTED
    """

    def runTest(self):
        self.expect_forwarded(reply(self.expect_forwarded(tcp(C, R), to="wan")), to="lan")
        self.expect_dropped(tcp(C2, R), "match")
        self.expect_dropped(udp(C, R), "match")
        self.expect_forwarded(udp(C, D), to="dmz")
        self.expect_dropped(tcp(C, V), "match")
        self.expect_forwarded(tcp(C2, V), to="vlan10")


class TagFromClassicRdr(FirewallTest):
    rules = f"""
        rdr on wan proto tcp to (wan) port 80 tag WEB -> {S}
        block in
        pass in tagged WEB
    """

    def runTest(self):
        self.assertEqual(self.expect_forwarded(tcp(R, "198.51.100.1"), to="lan").dst, S)
        self.expect_dropped(tcp(R, S), "match")


class Anchors(FirewallTest):
    rules = """
        block in
        anchor "web" in quick on lan proto tcp {
            pass proto tcp to port { 80 443 }
            anchor to 203.0.113.7 {
                block proto tcp to port 443
            }
        }
        anchor "users/*" in
        block in proto tcp to port 80
    """

    def runTest(self):
        self.expect_forwarded(tcp(C, R, dport=80), to="wan")
        self.expect_forwarded(tcp(C, R2, dport=443), to="wan")
        self.expect_dropped(tcp(C, R, dport=443), "match")
        self.expect_dropped(udp(C, R, sport=1), "match")

        self.pfctl("-a", "users/bob", "-f", "-", stdin="pass proto udp\n")
        self.pfctl("-a", "users/ann", "-f", "-", stdin="block proto udp\n")
        self.expect_forwarded(udp(C, R, sport=2), to="wan")
        self.pfctl("-a", "users/cy", "-f", "-", stdin=f"table <own> {{ {C} }}\nblock from <own>\n")
        self.expect_dropped(udp(C, R, sport=3), "match")
        self.expect_forwarded(udp(C2, R, sport=3), to="wan")
        self.pfctl("-a", "users/bob", "-F", "rules")
        self.expect_dropped(udp(C2, R, sport=4), "match")


class Antispoof(FirewallTest):
    rules = "pass\nantispoof quick for lan"

    def runTest(self):
        for src, dst in ((C, R), (C6, R6)):
            self.expect_dropped(udp(src, dst), "match", on="dmz")
            self.expect_forwarded(udp(src, dst), to="wan")
        self.expect_dropped(udp("10.0.0.1", R), "match", on="lan")


class ReversePath(FirewallTest):
    rules = "pass no state\nblock in quick from urpf-failed"

    def runTest(self):
        for src, right, wrong in ((R, "wan", "lan"), (V, "vlan10", "lan"), (C, "lan", "wan")):
            self.expect_forwarded(udp(src, D), to="dmz", on=right)
            self.expect_dropped(udp(src, D), "match", on=wrong)
        self.expect_dropped(udp(C6, R6), "match", on="dmz")


class NoRoute(FirewallTest):
    rules = "pass no state\nblock in quick from no-route"

    def runTest(self):
        self.expect_forwarded(udp("192.0.2.9", C), to="lan", on="wan")
        load_net(self, NET.replace('"0.0.0.0/0"', '"203.0.113.0/24"'))
        self.expect_dropped(udp("192.0.2.9", C), "match", on="wan")
        self.expect_forwarded(udp(R, C), to="lan")


class ReceivedOn(FirewallTest):
    rules = "pass\nblock out on wan ! received-on inside\nblock out on dmz received-on vlan10"

    def runTest(self):
        self.expect_forwarded(udp(V, R), to="wan")
        self.expect_dropped(udp(D, R), "match")
        self.expect_forwarded(udp(C, D), to="dmz")
        self.expect_dropped(udp(V, D), "match")


class Tos(FirewallTest):
    rules = """
        block
        pass in tos lowdelay no state
        pass in proto udp to port 5060 set tos ef no state
        pass out tos lowdelay no state
        pass out tos ef no state
    """

    def runTest(self):
        marked = udp(C, R)
        marked.tos = 0x11
        self.assertEqual(self.expect_forwarded(marked, to="wan").tos, 0x11)
        self.expect_dropped(udp(C, R), "match")
        self.assertEqual(self.expect_forwarded(udp(C, R, dport=5060), to="wan").tos, 0xB8)
        self.assertEqual(self.expect_forwarded(udp(C6, R6, dport=5060), to="wan").tc, 0xB8)


class Probability(FirewallTest):
    rules = "pass no state\nblock in proto udp probability 30%"

    def runTest(self):
        arrivals = self.exchange([udp(C, R, sport=1000 + n) for n in range(200)], window=16)
        # 140 is expected, and these bounds are six standard deviations away.
        self.assertTrue(100 < len(arrivals) < 180, len(arrivals))
        self.expect_forwarded(tcp(C, R), to="wan")


class Once(FirewallTest):
    rules = "block in\npass out\npass in proto tcp to port 22 once"

    def runTest(self):
        first = self.expect_forwarded(tcp(C, R, sport=1000, dport=22), to="wan")
        self.expect_dropped(tcp(C, R, sport=1001, dport=22), "match")
        self.expect_forwarded(reply(first), to="lan")


class UserAndGroup(FirewallTest):
    """A forwarded packet has no socket, so its user and group are unknown."""

    rules = """
        block in
        pass in proto udp to port 1 user unknown
        pass in proto udp to port 2 user != 0
        pass in proto udp to port 3 user >= 0
        pass in proto udp to port 4 group 0
        pass in proto udp to port 5 group != unknown
    """

    def runTest(self):
        for port in (1, 2):
            self.expect_forwarded(udp(C, R, dport=port), to="wan")
        for port in (3, 4, 5):
            self.expect_dropped(udp(C, R, dport=port), "match")


class TableCounters(FirewallTest):
    rules = f"""
        table <hosts> counters {{ {C} {C2} }}
        block in from <hosts>
        pass in proto icmp from <hosts>
        pass out on wan inet nat-to (wan)
    """

    def runTest(self):
        self.expect_forwarded(reply(self.expect_forwarded(echo(C, R), to="wan")), to="lan")
        self.expect_dropped(udp(C2, R), "match")
        rows = json.loads(self.pfctl("-t", "hosts", "-v", "-T", "show", "--json"))
        counted = {
            (row["address"], column): cell["packets"]
            for row in rows
            for column, cell in row["traffic"].items()
            if cell["packets"]
        }
        self.assertEqual(counted, {(C, "In/Pass"): 1, (C, "Out/Pass"): 1, (C2, "In/Block"): 1})
