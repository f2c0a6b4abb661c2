"""`ether` rules: by MAC address and EtherType, with tags, anchors and counters."""

import json

from neighbors import LAN_MAC, MAC, LinkTest, who_has
from scapy.layers.l2 import ARP

from harness import C2, C6, GATEWAY, LAN, NET, R2, R6, WAN, C, D, FirewallTest, R, S, V, reply, tcp, udp
from harness.frames import framed
from harness.net_reload import load_net

C_MAC, C2_MAC, GATEWAY_MAC = "02:00:00:00:01:02", "02:00:00:00:01:03", "02:00:00:00:02:fe"
PORTAL = f"""
ether pass in on lan tag captive
ether anchor "clients/*" in on lan
rdr on lan proto tcp to port 80 tagged captive -> {D}
block in on lan tagged captive
pass in on lan proto tcp to {D} port 80
"""


class EtherTest(FirewallTest):
    slow_on_bmv2 = True

    def tearDown(self):
        self.pfctl("-a", "*", "-F", "ethernet", check=False)
        super().tearDown()

    def log_in(self, name, mac):
        self.pfctl("-a", f"clients/{name}", "-f-", stdin=f"ether pass from {mac} tag known")

    def counts(self):
        return [(each["packets"], each["bytes"]) for each in json.loads(self.pfctl("-se", "--json"))]


class ByAddress(EtherTest):
    def runTest(self):
        for rule, blocked in (
            (f"from {C_MAC}", {C}),
            (f"in from ! {C_MAC}", {C2, D}),
            (f"from {{ {C_MAC} {C2_MAC} }}", {C, C2}),
            ("in from 02:00:00:00:01:00/40", {C, C2}),
            ("in from 00:00:00:00:00:01&00:00:00:00:00:01", {C2}),
            (f"to {LAN_MAC}", {C, C2}),
            (f"out from {C_MAC}", set()),
            (f"out to {GATEWAY_MAC}", {C, C2, D}),
            (f"in to {GATEWAY_MAC}", set()),
            ("in on ! inside", {D}),
        ):
            self.load(f"ether block {rule}")
            for host in (C, C2, D):
                if host in blocked:
                    self.expect_dropped(udp(host, R), "match")
                else:
                    self.expect_forwarded(udp(host, R), "wan")


class ByType(EtherTest, LinkTest):
    rules = "ether block proto 0x86dd\nether block in on vlan10 proto 0x0800"

    def runTest(self):
        self.expect_dropped(udp(C6, R6), "match")
        self.expect_dropped(udp(V, R), "match")
        self.expect_forwarded(udp(C, R), "wan")
        self.send(who_has(LAN, "10.0.0.77"), "lan")
        self.next_frame("lan", lambda frame: ARP in frame and frame[ARP].op == 2 and frame.dst == MAC)
        for direction in ("in", "out"):
            self.load(f"ether block {direction} proto 0x0806 {'from' if direction == 'in' else 'to'} {MAC}")
            self.expect_dropped(who_has(LAN, "10.0.0.77"), "match", on="lan")
            self.assertEqual(self.counts(), [(1, 42)])


class StatesDoNotSkipThem(EtherTest):
    rules = "pass"

    def runTest(self):
        out = self.expect_forwarded(udp(C, R), "wan")
        self.load(f"ether block out to {C_MAC}\npass")
        self.expect_forwarded(udp(C, R), "wan")
        self.expect_dropped(reply(out), "match")
        self.pfctl("-d")
        self.expect_forwarded(reply(out), "lan")
        self.pfctl("-e")
        self.load(f"set skip on lan\nether block out to {C_MAC}\npass")
        self.expect_forwarded(reply(out), "lan")


class AddressesOnTheWire(EtherTest):
    rules = f"""
        ether block out l3 from {C}
        ether block out on lan l3 to {WAN}
        ether pass out l3 from {WAN}
        ether pass out l3 to {C}
        pass out on wan inet nat-to (wan)
    """

    def runTest(self):
        for _ in range(2):
            out = self.expect_forwarded(udp(C, R), "wan")
            self.expect_forwarded(reply(out), "lan")
        self.assertEqual([packets for packets, _ in self.counts()], [0, 0, 2, 2])


class TheNewFamilyLeaves(EtherTest):
    rules = f"""
        ether block out on wan
        ether pass out l3 from {WAN} to {R}
        pass in on lan inet6 to 64:ff9b::/96 af-to inet from {WAN}
    """

    def runTest(self):
        for _ in range(2):
            self.assertEqual(self.expect_forwarded(udp(C6, f"64:ff9b::{R}"), "wan").dst, R)
            self.expect_dropped(udp(C6, f"64:ff9b::{R2}"), "match")


class FollowsTablesAndAddresses(EtherTest):
    rules = "table <t> persist\nether block in proto 0x0800 l3 to <t>\nether block in l3 from (dmz:network)"

    def runTest(self):
        self.expect_forwarded(udp(C, R), "wan")
        self.pfctl("-t", "t", "-T", "add", "203.0.113.0/24", f"!{R2}")
        self.expect_dropped(udp(C, R), "match")
        self.expect_forwarded(udp(C, R2), "wan")
        self.expect_forwarded(udp("10.0.3.2", R2), "wan", on="dmz")
        load_net(self, NET.replace('"10.0.2.1/24"', '"10.0.2.1/24", "10.0.3.1/24"'))
        self.expect_dropped(udp("10.0.3.2", R2), "match", on="dmz")


class Anchors(EtherTest):
    rules = f"""
        ether anchor in quick on lan {{
            ether block from {C_MAC}
            ether anchor "deep" {{
                ether pass l3 to {R2}
            }}
        }}
        ether pass
        ether anchor "late"
    """

    def runTest(self):
        self.expect_dropped(udp(C, R), "match")
        self.expect_forwarded(udp(C2, R), "wan")
        self.pfctl("-a", "late", "-f-", stdin="ether block in")
        self.expect_dropped(udp(C2, R), "match")
        self.expect_forwarded(udp(C, R2), "wan")


class CaptivePortal(EtherTest):
    slow_on_bmv2 = False
    rules = PORTAL

    def runTest(self):
        self.assertEqual(self.expect_forwarded(tcp(C, R, 1), "dmz").dst, D)
        self.expect_dropped(udp(C, R), "match")
        self.log_in("c", C_MAC)
        self.assertEqual(self.expect_forwarded(tcp(C, R, 2), "wan").dst, R)
        self.expect_forwarded(udp(C, R), "wan")
        self.assertEqual(self.expect_forwarded(tcp(C2, R, 2), "dmz").dst, D)
        self.pfctl("-a", "clients/c", "-F", "ethernet")
        self.assertEqual(self.expect_forwarded(tcp(C, R, 3), "dmz").dst, D)


class TagsCrossTheFirewall(EtherTest):
    slow = True

    def runTest(self):
        for inbound in ("pass in no state", "pass in", "pass in keep state (max-src-states 9)"):
            start = f"ether pass in from {C_MAC} tag A\n"
            for text in (
                f"{start}{inbound}\nblock out tagged A",
                f"{start}ether block out tagged A\n{inbound}",
            ):
                self.load(text)
                self.pfctl("-F", "states")
                for _ in range(2):
                    self.expect_dropped(udp(C, R), "match")
                    self.expect_forwarded(udp(C2, R), "wan")
        self.load(f"ether block out tagged B\npass out from {C2} to {GATEWAY} tag B")
        for _ in range(2):
            self.expect_dropped(udp(C2, GATEWAY), "match")
            self.expect_forwarded(udp(C, GATEWAY), "wan")


class TheControllerSeesTheTag(EtherTest):
    rules = f"ether pass in from {C_MAC} tag A\nblock in\npass in tagged A keep state (max-src-states 9)"

    def runTest(self):
        self.expect_forwarded(udp(C, R), "wan")
        self.expect_dropped(udp(C2, R), "match")


class CountsWholeFrames(EtherTest):
    rules = f"""
        ether pass in
        ether pass out proto 0x0800
        ether block from {C2_MAC}
        pass keep state (max-src-states 9)
    """

    def runTest(self):
        size = len(framed(self.firewall.network, udp(C, R))[1])
        for _ in range(2):
            self.expect_forwarded(udp(C, R), "wan")
        self.expect_dropped(udp(C2, R), "match")
        self.assertEqual(self.counts(), [(2, 2 * size), (2, 2 * size), (1, size)])
        self.pfctl("-z")
        self.assertEqual(self.counts(), [(0, 0)] * 3)


class ManyClients(EtherTest):
    slow = True

    def runTest(self):
        macs = [(0x060000000000 + number).to_bytes(6).hex(":") for number in range(1999)]
        self.load(PORTAL)
        self.pfctl(
            "-a", "clients/all", "-f-", stdin=f"ether pass from {{ {' '.join(macs)} {C_MAC} }} tag known"
        )
        self.expect_forwarded(udp(C, R), "wan")
        self.expect_dropped(udp(C2, R), "match")
        self.log_in("c2", C2_MAC)
        self.load(PORTAL)
        self.expect_forwarded(udp(C2, R), "wan")
        self.expect_dropped(udp(S, R), "match")


class LoginsOutlastTheController(EtherTest):
    rules = PORTAL
    fresh = separate = slow = True

    def runTest(self):
        self.log_in("c", C_MAC)
        listed = self.pfctl("-a", "*", "-se")
        self.firewall.kill_controller()
        self.expect_forwarded(udp(C, R), "wan")
        self.firewall.start_controller()
        self.assertEqual(self.pfctl("-a", "*", "-se"), listed)
        self.expect_forwarded(udp(C, R), "wan")
        self.expect_dropped(udp(C2, R), "match")
