"""ARP, neighbor discovery, the firewall's own addresses, and changes to net.toml."""

from scapy.layers.inet import ICMP
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoReply,
    ICMPv6MLQuery,
    ICMPv6MLReport,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6,
    IPv6ExtHdrHopByHop,
    RouterAlert,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from harness import C6, DMZ, LAN, LAN6, NET, R6, V6, WAN, WAN6, C, FirewallTest, R, V, echo, tcp, udp
from harness.net_reload import load_net
from harness.wire_checks import bad_checksums

LAN_MAC, DMZ_MAC, MAC = "02:00:00:00:01:01", "02:00:00:00:03:01", "02:00:00:00:aa:01"
EVERYONE = "ff:ff:ff:ff:ff:ff"
LAN_LINK_LOCAL = "fe80::ff:fe00:101"


def who_has(target, sender, mac=MAC, vlan=None):
    link = Ether(src=mac, dst=EVERYONE if "." in target else "33:33:ff:00:00:01")
    link = link / Dot1Q(vlan=vlan) if vlan else link
    if "." in target:
        return link / ARP(psrc=sender, hwsrc=mac, pdst=target)
    header = IPv6(src=sender, dst="ff02::1:ff00:1", hlim=255)
    return link / header / ICMPv6ND_NS(tgt=target) / ICMPv6NDOptSrcLLAddr(lladdr=mac)


def is_at(question, address, mac=MAC):
    link = Ether(src=mac, dst=question.src)
    if "." in address:
        return link / ARP(op=2, psrc=address, hwsrc=mac, pdst=question.psrc, hwdst=question.src)
    header = IPv6(src=address, dst=question[IPv6].src, hlim=255)
    return link / header / ICMPv6ND_NA(tgt=address, S=1, O=1) / ICMPv6NDOptDstLLAddr(lladdr=mac)


class LinkTest(FirewallTest):
    def next_frame(self, on, wanted):
        """Skips the announcements and checks that the firewall may send at any time."""
        while True:
            arrival = self.receive_frame()
            if arrival.interface == on and wanted(frame := Ether(arrival.frame)):
                return frame

    def question_about(self, address, on):
        def asks(frame):
            if ARP in frame:
                return frame.op == 1 and frame.pdst == address
            return ICMPv6ND_NS in frame and frame.tgt == address

        return self.next_frame(on, asks)

    def forwarded_to(self, packet):
        self.send(packet)
        return Ether(self.poll(timeout=20).frame).dst

    def punted(self):
        return self.firewall.info()["punts"]["transmit"]["sent"]

    def stays_in_the_switch(self, packet):
        before = self.punted()
        self.expect_forwarded(packet)
        return self.punted() == before


class AnswersForItsAddressesDespiteTheRules(LinkTest):
    def runTest(self):
        self.asks_on_each_link()
        for elsewhere, host in ((WAN, C), (WAN6, C6), ("10.0.0.77", C)):
            self.expect_dropped(who_has(elsewhere, host), "not-for-us", on="lan")

    def asks_on_each_link(self):
        for on, vlan, own, host in (("lan", None, LAN, C), ("vlan10", 10, "10.0.10.1", V)):
            self.send(who_has(own, host, vlan=vlan), on)
            answer = self.next_frame(on, lambda frame: ARP in frame and frame.op == 2)
            self.assertEqual((answer.dst, answer.hwsrc, answer.psrc, answer.pdst), (MAC, LAN_MAC, own, host))
        for on, vlan, own, host in (
            ("lan", None, LAN6, C6),
            ("lan", None, LAN_LINK_LOCAL, "fe80::2"),
            ("vlan10", 10, "2001:db8:10::1", V6),
        ):
            self.send(who_has(own, host, vlan=vlan), on)
            answer = self.next_frame(on, lambda frame: ICMPv6ND_NA in frame and frame.S)
            self.assertEqual((answer.dst, answer.lladdr, answer.tgt, answer.hlim), (MAC, LAN_MAC, own, 255))
            self.assertEqual((answer[IPv6].dst, answer.R), (host, 1))
            self.assertEqual(bad_checksums(bytes(answer[IPv6])), [])


class AnswersWhileTheControllerIsAway(AnswersForItsAddressesDespiteTheRules):
    separate = True

    def runTest(self):
        self.firewall.kill_controller()
        self.wait_until(self.answers_a_probe)
        self.asks_on_each_link()
        for elsewhere, host in ((WAN, C), (WAN6, C6), ("10.0.0.77", C)):
            self.send(who_has(elsewhere, host), "lan")
        self.send(who_has(LAN, "10.0.0.9"), "lan")
        self.assertEqual(Ether(self.receive_frame().frame).pdst, "10.0.0.9")

    def answers_a_probe(self):
        """As a host confirms a neighbor: to its own address, and with no option."""
        self.dataplane.flush()
        self.send(
            Ether(src=MAC, dst=LAN_MAC) / IPv6(src=C6, dst=LAN6, hlim=255) / ICMPv6ND_NS(tgt=LAN6), "lan"
        )
        if (arrival := self.poll(0.5, link_control=True)) is None:
            return False
        self.assertEqual(bad_checksums(arrival.ip), [])
        return ICMPv6ND_NA in arrival.packet and arrival.packet.tgt == LAN6


class ReportsItsGroupsToASnoopingBridge(LinkTest):
    def runTest(self):
        ours = {"ff02::1:ff00:1", "ff02::1:ff00:101"}
        for asked, groups in (("::", ours), ("ff02::1:ff00:101", {"ff02::1:ff00:101"})):
            header = IPv6(src="fe80::9", dst="ff02::1", hlim=1) / IPv6ExtHdrHopByHop(options=[RouterAlert()])
            self.send(Ether(src=MAC, dst="33:33:00:00:00:01") / header / ICMPv6MLQuery(mladdr=asked), "lan")
            reports = [self.next_frame("lan", lambda frame: ICMPv6MLReport in frame) for _ in groups]
            self.assertEqual({each.mladdr for each in reports}, groups)
            for each in reports:
                self.assertEqual(
                    (each[IPv6].src, each[IPv6].dst, each.hlim), (LAN_LINK_LOCAL, each.mladdr, 1)
                )
                self.assertEqual(bad_checksums(bytes(each[IPv6])), [])


class ResolvesThenForwardsInTheSwitch(LinkTest):
    rules = "pass"

    def runTest(self):
        for client, host in ((C, "10.0.2.50"), (C6, "2001:db8:3::50")):
            for number in range(3):
                self.send(udp(client, host, payload=bytes([number])))
            question = self.question_about(host, "dmz")
            self.assertEqual(question.dst, EVERYONE if "." in host else "33:33:ff:00:00:50")
            self.send(is_at(question, host), "dmz")
            arrivals = self.collect(3)
            self.assertEqual({Ether(each.frame).dst for each in arrivals}, {MAC})
            self.assertCountEqual(
                [each.ip for each in arrivals],
                [bytes(udp(client, host, payload=bytes([number]), ttl=63)) for number in range(3)],
            )
            self.wait_until(lambda: self.stays_in_the_switch(udp(client, host)))  # noqa: B023


class FollowsANeighborThatMoves(LinkTest):
    rules = "pass"

    def runTest(self):
        host, moved = "10.0.2.51", "02:00:00:00:aa:02"
        self.send(who_has(DMZ, host), "dmz")
        self.assertEqual(self.forwarded_to(udp(C, host)), MAC)
        self.send(who_has(host, host, moved), "dmz")
        self.wait_until(lambda: self.forwarded_to(udp(C, host)) == moved)


class ReportsAHostThatNeverAnswers(LinkTest):
    rules = "pass"

    def runTest(self):
        before = self.drops()
        self.send(udp(C, "10.0.2.52"))
        self.send(udp(C6, "2001:db8:3::52"))
        first, second = sorted((self.receive("lan") for _ in range(2)), key=lambda packet: packet.version)
        self.assertEqual((first.src, first[ICMP].type, first[ICMP].code), (LAN, 3, 1))
        self.assertEqual((second.src, second[ICMPv6DestUnreach].code), (LAN6, 3))
        self.assertEqual(self.drops() - before, {"no-neighbor": 2})


class AnswersPingsThatTheRulesPass(FirewallTest):
    rules = "block all\npass in on lan\npass in on dmz no state"

    def runTest(self):
        for host, own in ((C, LAN), (C, WAN), (C6, LAN6), (C6, WAN6)):
            answer = self.expect_forwarded(echo(host, own, id=7, seq=9, payload=b"odd"), to="lan")
            self.assertEqual((answer.src, answer.dst), (own, host))
            self.assertEqual(bytes(answer.payload)[0], 0 if answer.version == 4 else 129)
            self.assertEqual(bytes(answer.payload)[4:], b"\0\7\0\x09odd")
        self.expect_dropped(echo(R, WAN), "match")
        self.expect_dropped(echo(R6, WAN6), "match")
        # With no state, the reply meets the outbound rules.
        self.expect_dropped(echo("10.0.2.2", DMZ), "match")
        for unanswered in (tcp(C, LAN), udp(C6, LAN6), echo(C, "10.0.0.255"), echo(C6, "ff02::1")):
            self.expect_dropped(unanswered, "no-host")
        corrupt = echo(C, LAN, id=8)
        corrupt[ICMP].chksum = 1
        self.expect_dropped(corrupt, "proto-cksum")


class AnswersPingsOnTheLink(LinkTest):
    rules = "pass"

    def runTest(self):
        self.send(who_has(LAN_LINK_LOCAL, "fe80::3"), "lan")
        answer = self.expect_forwarded(echo("fe80::3", LAN_LINK_LOCAL), to="lan", on="lan")
        self.assertEqual((answer.src, answer.dst), (LAN_LINK_LOCAL, "fe80::3"))
        self.assertIn(ICMPv6EchoReply, answer)
        self.expect_dropped(echo("fe80::3", LAN_LINK_LOCAL), "no-host", on="wan")


class FollowsNetToml(LinkTest):
    rules = "pass\npass out on egress inet nat-to (egress)"

    def runTest(self):
        self.assertEqual(self.expect_forwarded(udp(C, R), to="wan").src, WAN)
        changed = NET.replace('"198.51.100.1/24"', '"198.51.100.9/24"').replace("vlan = 10", "vlan = 11")
        load_net(self, changed.replace("[routes]", '[routes]\n"192.0.2.0/24" = "10.0.2.2"'))
        self.assertEqual(self.question_about("198.51.100.9", "wan").psrc, "198.51.100.9")
        self.assertEqual(self.expect_forwarded(udp(C, R, sport=2), to="wan").src, "198.51.100.9")
        self.assertEqual(self.expect_forwarded(echo(C, "198.51.100.9"), to="lan").src, "198.51.100.9")
        self.expect_forwarded(udp(C, "192.0.2.1"), to="dmz")
        self.expect_dropped(udp(V, R), "no-interface")
        self.assertEqual(Ether(self.sent(udp(C, V)))[Dot1Q].vlan, 11)

        load_net(self, NET)
        self.expect_forwarded(udp(C, "192.0.2.1", sport=3), to="wan")

    def sent(self, packet):
        self.send(packet)
        return self.poll(timeout=20).frame


class KeepsNeighborsAcrossARestart(LinkTest):
    slow = True
    rules = "pass"
    separate = True

    def runTest(self):
        host = "10.0.2.53"
        self.send(who_has(DMZ, host), "dmz")
        self.next_frame("dmz", lambda frame: ARP in frame and frame.op == 2)
        self.wait_until(lambda: self.stays_in_the_switch(udp(C, host)))
        self.firewall.kill_controller()
        self.dataplane.flush()
        self.firewall.start_controller()
        self.assertEqual(self.question_about(DMZ, "dmz").hwsrc, DMZ_MAC)
        self.assertTrue(self.stays_in_the_switch(udp(C, host)))
