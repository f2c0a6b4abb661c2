"""Addresses that no router forwards from or to, whatever the rules say."""

from harness import C6, LAN, R6, C, D, FirewallTest, R, reply, tcp, udp

IPV4 = ("0.0.0.0", "0.255.255.255", "169.254.0.1", "169.254.255.254", "240.0.0.1", "255.255.255.254")
IPV6 = ("::", "::10.0.0.2", "::ffff:127.0.0.1")
NEIGHBORING = (
    "1.0.0.0",
    "169.253.255.255",
    "169.255.0.0",
    "223.255.255.255",
    "::1:0:0",
    "64:ff9b::1",
    "fec0::1",
)


def client_for(address):
    return C6 if ":" in address else C


class AreNotForwarded(FirewallTest):
    rules = "pass\npass out on wan proto tcp nat-to (wan)"

    def runTest(self):
        for martian in IPV4 + IPV6:
            for build in (udp, tcp):
                self.expect_dropped(build(client_for(martian), martian), "bad-address")
                self.expect_dropped(build(martian, R6 if ":" in martian else R), "bad-address", "lan")
        self.assertEqual(self.pfctl("-s", "states"), "")
        for address in NEIGHBORING:
            self.expect_forwarded(udp(client_for(address), address), "wan")
            self.expect_forwarded(udp(address, client_for(address), 9), "lan")


class AreNotSteeredOrRedirectedOut(FirewallTest):
    rules = f"""pass
        pass in on lan proto udp to port 1 route-to {D}
        pass in on lan inet proto udp to port 2 rdr-to 240.0.0.1"""

    def runTest(self):
        for martian in (*IPV4, "255.255.255.255"):
            self.expect_dropped(udp(C, martian, dport=1), "bad-address")
        self.expect_dropped(udp(C, R, dport=2), "bad-address")


class MayStandForAServer(FirewallTest):
    rules = f"pass\npass in on lan to 169.254.169.254 rdr-to {D}"

    def runTest(self):
        out = self.expect_forwarded(udp(C, "169.254.169.254"), "dmz")
        self.assertEqual(self.expect_forwarded(reply(out), "lan").src, "169.254.169.254")


class GetNoAnswer(FirewallTest):
    rules = "block return"

    def runTest(self):
        for source in ("169.254.0.1", "::ffff:127.0.0.1"):
            self.send(tcp(source, R6 if ":" in source else LAN), "lan")
        self.send(tcp(C, R))
        self.send(tcp(C, R, 40001))
        self.assertEqual([self.receive().dst for _ in range(2)], [C, C])
        self.assertIsNone(self.poll(0.05))
