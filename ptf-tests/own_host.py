"""The firewall's own host, played by the far end of its port."""

from ptf import testutils
from scapy.layers.inet import ICMP, IP, TCP, UDP, defragment, fragment
from scapy.layers.inet6 import ICMPv6PacketTooBig
from scapy.layers.l2 import Ether

from harness import C6, LAN, LAN6, R6, WAN, WAN6, C, FirewallTest, R, reply, tcp, udp
from harness.hosted_net import HOSTED
from harness.standard_net import NET
from p4pf.controller.control import Client


class Hosted(FirewallTest):
    net, separate = HOSTED, True

    def send(self, packet, on=None):
        if on != "self":
            return super().send(packet, on)
        host = self.firewall.network.own_host
        frame = Ether(dst=host.link.mac.hex(":"), src=host.mac.hex(":")) / packet
        return testutils.send_packet(self, host.link.port, bytes(frame))


class FilteredOnce(Hosted):
    rules = "block all\npass in on lan proto udp to port 1\npass out on wan proto udp to port 2"

    def runTest(self):
        for client, inside, outside, remote in ((C, LAN, WAN, R), (C6, LAN6, WAN6, R6)):
            asked = udp(client, inside, 4000, 1)
            self.send(asked)
            arrival = self.poll(20)
            self.assertEqual((arrival.interface, arrival.ip), ("self", bytes(asked)))
            self.assertEqual(arrival.frame[:6], self.firewall.network.own_host.mac)
            self.assertEqual(bytes(self.expect_forwarded(reply(asked), "lan", "self")), bytes(reply(asked)))
            self.expect_dropped(udp(client, inside, 4000, 2), "match")
            own = udp(outside, remote, 4000, 2)
            self.assertEqual(bytes(self.expect_forwarded(own, "wan", "self")), bytes(own))
            self.expect_forwarded(reply(own), "self")
            self.expect_dropped(udp(outside, remote, 4000, 1), "match", "self")


class KeepsLoopbackOffTheWire(Hosted):
    """A late answer to a redirected datagram, under rules that would give it a state, or translate it."""

    rules = """pass
        pass in on lan inet proto udp to port 53 rdr-to 127.0.0.1 port 5353
        pass out on wan inet nat-to (wan)"""

    def runTest(self):
        asked = self.expect_forwarded(udp(C, R, 4000, 53), "self")
        self.pfctl("-F", "states")
        self.expect_dropped(reply(asked), "bad-address", "self")
        self.expect_dropped(udp("127.0.0.1", R), "bad-address", "self")
        again = self.expect_forwarded(udp(C, R, 4000, 53), "self")
        self.assertEqual(self.expect_forwarded(reply(again), "lan", "self").src, R)
        # A cloud's metadata service is the host's to reach, and no martian is.
        self.expect_forwarded(udp(WAN, "169.254.169.254"), "wan", "self")
        self.expect_dropped(udp(WAN, "0.1.2.3"), "bad-address", "self")


class TakesNoIpv4AddressInsideIpv6(Hosted):
    rules = "pass\nblock in on wan inet"

    def runTest(self):
        for source in (f"::ffff:{C}", f"::{C}"):
            self.expect_dropped(udp(source, WAN6), "bad-address", "wan")


class Redirected(Hosted):
    rules = """block all
        pass in on lan inet proto tcp to port 1 rdr-to 127.0.0.1 port 8001
        pass in on lan inet proto tcp to port 2 divert-to 127.0.0.1 port 8002
        pass in on lan inet6 proto tcp to port 3 divert-to 2001:db8:2::1 port 8003
        pass in on lan inet proto tcp to 127.0.0.1"""

    def runTest(self):
        for client, remote, port, own in ((C, R, 1, "127.0.0.1"), (C, R, 2, "127.0.0.1"), (C6, R6, 3, WAN6)):
            syn = self.expect_forwarded(tcp(client, remote, 4000, port, seq=5), "self")
            self.assertEqual((syn.src, syn.dst, syn.dport), (client, own, 8000 + port))
            answer = tcp(own, client, syn.dport, 4000, "SA", ack=6)
            answer = self.expect_forwarded(answer, "lan", "self")
            self.assertEqual((answer.src, answer.sport), (remote, port))
            state = Client(self.firewall.socket).find_state("tcp", (client, 4000), (own, syn.dport))
            self.assertEqual(state["dst"], {"address": remote, "port": port})
        # The host takes 127.0.0.1 from the switch, so the switch must never take it from a link.
        self.expect_dropped(tcp(C, "127.0.0.1", 4001, 8001))


class ToldOfItsOwnDrops(Hosted):
    rules = "block return all\npass out proto udp to port 2"

    def runTest(self):
        self.expect_dropped(tcp(WAN, R, 4000, 80, seq=5), "match", "self", answered=True)
        reset = self.receive("self")
        self.assertEqual((reset.src, reset.dst, str(reset[TCP].flags), reset.ack), (R, WAN, "RA", 6))
        error = self.expect_forwarded(udp(WAN, R, 4000, 1), "self", "self")
        self.assertEqual((error.src, error.dst, error[ICMP].type, error[ICMP].code), (R, WAN, 3, 3))
        error = self.expect_forwarded(udp(LAN6, "2001:db8:10::2", 4000, 2, bytes(1400)), "self", "self")
        self.assertEqual((error.dst, error[ICMPv6PacketTooBig].mtu), (LAN6, 1400))


class Synproxy(Hosted):
    rules = """block all
        pass in proto tcp to (self) port 22 synproxy state
        pass in inet proto tcp to port 23 synproxy state divert-to 127.0.0.1 port 8023"""

    def runTest(self):
        for asked, own, port in (((LAN, 22), LAN, 22), ((R, 23), "127.0.0.1", 8023)):
            proxied = self.expect_forwarded(tcp(C, asked[0], 4000, asked[1], seq=5), "lan")
            ack = tcp(C, asked[0], 4000, asked[1], "A", seq=6, ack=proxied.seq + 1)
            syn = self.expect_forwarded(ack, "self")
            self.assertEqual((syn.src, syn.dst, syn.dport, str(syn[TCP].flags)), (C, own, port, "S"))
            self.send(tcp(own, C, port, 4000, "SA", seq=70, ack=syn.seq + 1), "self")
            self.assertEqual({each.interface for each in self.collect(2)}, {"self", "lan"})
            data = self.expect_forwarded(ack / b"hello", "self")
            self.assertEqual((data.seq, data.ack), (syn.seq + 1, 71))


class Fragments(Hosted):
    rules = "block all\npass in on lan proto udp to port 1\npass out on wan proto udp to port 2"

    def runTest(self):
        payload = bytes(range(256)) * 12
        for packet, on, to in (
            (udp(C, LAN, 9, 1, payload), "lan", "self"),
            (udp(WAN, R, 9, 2, payload), "self", "wan"),
        ):
            for piece in reversed(fragment(IP(bytes(packet)), 1200)):
                self.send(piece, on)
            (whole,) = defragment([self.receive(to) for _ in range(3)])
            self.assertEqual(bytes(whole[UDP].payload), payload)


class OwnerRules(Hosted):
    """Whichever comes second is refused: the rule, or the host port."""

    rules, owned = "pass", "pass\nblock out proto tcp user 1000\n"

    def runTest(self):
        firewall = self.firewall
        status, _, error = firewall.pfctl("-f", "-", stdin=self.owned)
        self.assertEqual(status, 1)
        self.assertIn("stdin:2: `user` could apply", error)
        bare = firewall.directory / "bare.toml"
        bare.write_text(NET)
        self.load(self.owned, "--net", bare)
        self.expect_dropped(udp(C, LAN, 4000, 1), "no-host")
        status, _, error = firewall.pfctl("--net", firewall.net_file)
        self.assertEqual(status, 1)
        self.assertIn("pf.conf:2: `user` could apply", error)
        self.load("pass", "--net", firewall.net_file)
        self.expect_forwarded(udp(C, LAN, 4001, 1), "self")
