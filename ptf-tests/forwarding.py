"""Plain routing, in both families and across VLANs."""

from scapy.layers.l2 import Dot1Q, Ether

from harness import C6, R6, V6, C, FirewallTest, R, V, echo, raw_udp, reply, tcp, udp


class RoutesBothFamilies(FirewallTest):
    rules = "block all\npass in on lan\npass out on wan"

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            for build in (tcp, udp, echo):
                out = self.expect_forwarded(build(client, remote), to="wan")
                self.assertEqual(bytes(out), bytes(build(client, remote, ttl=63)))
                self.assertEqual(self.expect_forwarded(reply(out), to="lan").dst, client)
            self.expect_dropped(udp(remote, client, 9, 9), "match")


class TagsAndUntagsVlans(FirewallTest):
    rules = "block all\npass in on vlan10\npass out on wan"

    def runTest(self):
        for host, remote in ((V, R), (V6, R6)):
            self.send(reply(self.expect_forwarded(udp(host, remote), to="wan")))
            frame = Ether(self.poll(timeout=20).frame)
            self.assertEqual((frame.src, frame.dst), ("02:00:00:00:01:01", "02:00:00:00:10:02"))
            self.assertEqual(frame[Dot1Q].vlan, 10)
            self.expect_dropped(udp(host, remote, 9, 9), "match", on="lan")


class AccountsForEveryPacketOfABurst(FirewallTest):
    rules = "block all\npass proto udp to port < 1500 no state"

    def runTest(self):
        arrivals = self.exchange(raw_udp(C, R, 5000, port) for port in range(1000, 2000))
        self.assertEqual(sorted(each.flow for each in arrivals), [(C, R, 5000, n) for n in range(1000, 1500)])
