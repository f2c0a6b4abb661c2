"""Endpoint-independent NAT (RFC 4787, requirements 1 and 3)."""

from harness import C2, C6, R2, WAN, C, R, reply, tcp, udp
from harness.sessions import SessionTest, ends

POOL = f"{{ {WAN} 198.51.100.2 }}"
OPEN = "block all\npass in on lan\npass out on wan\n"


class OneMappingForAllPeers(SessionTest):
    def runTest(self):
        for rules in (
            f"{OPEN}match out on wan inet nat-to {POOL} endpoint-independent",
            f"nat on wan inet -> {POOL} endpoint-independent\n{OPEN}",
        ):
            self.load(rules)
            self.pfctl("-F", "states")
            peers = [(R, 3478), (R, 3479), (R2, 3478), (R2, 9)]
            outs = [each.packet for each in self.exchange([udp(C, peer, 5000, port) for peer, port in peers])]
            self.assertEqual((len(outs), len({ends(each)[:2] for each in outs})), (4, 1))
            for out in outs:
                self.assertEqual(ends(self.expect_forwarded(reply(out), to="lan"))[2:], (C, 5000))
            # As in FreeBSD, only the mapping is independent: a peer must have been sent to.
            self.expect_dropped(udp(R2, outs[0].src, 10, outs[0].sport), "match")
            before = self.punts()
            self.expect_forwarded(tcp(C, R), to="wan")
            self.assertEqual(self.punts(), before)


class NoTwoEndsShareAPort(SessionTest):
    rules = f"{OPEN}match out on wan inet nat-to {WAN} port 6000:6002 endpoint-independent"

    def runTest(self):
        ports = [self.expect_forwarded(udp(C, R, port, port)).sport for port in (1, 2, 3)]
        self.assertEqual(sorted(ports), [6000, 6001, 6002])
        self.expect_dropped(udp(C2, R2, 4, 4), "translate")
        self.load(self.rules + "\npass in on dmz")
        self.assertEqual(self.expect_forwarded(udp(C, R2, 2, 9)).sport, ports[1])
        self.pfctl("-k", C)
        self.assertIn(self.expect_forwarded(udp(C2, R2, 4, 4)).sport, ports)


class AMappingKeepsToItsRulesPorts(SessionTest):
    def runTest(self):
        nat = f"match out on wan inet proto udp to {{}} nat-to {WAN} {{}} endpoint-independent\n"
        self.load(OPEN + nat.format("any", "static-port") + nat.format(f"{R2} port 9", "port 7000"))
        self.assertEqual(self.expect_forwarded(udp(C, R, 5000)).sport, 5000)
        self.assertEqual(self.expect_forwarded(udp(C, R2, 5000)).sport, 5000)
        self.expect_dropped(udp(C2, R2, 5000, 1), "translate")
        self.assertEqual(self.expect_forwarded(udp(C, R2, 5000, 9)).sport, 7000)


class AMappingAcrossFamilies(SessionTest):
    rules = f"block all\npass in on lan inet6 af-to inet from {POOL} endpoint-independent"

    def runTest(self):
        first, second = (self.expect_forwarded(udp(C6, f"64:ff9b::{peer}")) for peer in (R, R2))
        self.assertEqual((ends(first)[:2], second.dst), (ends(second)[:2], R2))


class AMappingOutlivesTheController(SessionTest):
    rules = f"{OPEN}match out on wan inet nat-to {WAN} endpoint-independent"
    separate = slow = True

    def runTest(self):
        port = self.expect_forwarded(udp(C, R)).sport
        self.firewall.kill_controller()
        self.firewall.start_controller()
        self.assertEqual(self.expect_forwarded(udp(C, R2)).sport, port)
