"""rtable: an inbound rule picks the table that routes a flow. Its replies take the main one."""

from harness import C2, C6, DMZ, GATEWAY, LAN, NET, R6, WAN, C, D, R, echo, reply, udp
from harness.net_reload import load_net
from harness.sessions import SessionTest

TABLES = f"""{NET}
[routes.1]
"0.0.0.0/0" = "{D}"
"::/0" = "2001:db8:3::2"
[routes.2]
"192.0.2.0/24" = "{GATEWAY}"
"""
UPLINKS = "block all\npass out\nmatch out on wan inet nat-to (wan)\nmatch out on dmz inet nat-to (dmz)\n"


class PicksAnUplink(SessionTest):
    def runTest(self):
        load_net(self, TABLES)
        for port, state in enumerate(("", "keep state (source-track)"), 1):
            self.load(
                f"{UPLINKS}match in on lan rtable 1\npass in on lan {state}\n"
                f"pass in from {C2} rtable 0 {state}"
            )
            before = self.punts()
            out = self.expect_forwarded(udp(C, R, port), to="dmz")
            self.assertEqual(out.src, DMZ)
            self.assertEqual(self.expect_forwarded(reply(out), on="dmz", to="lan").dst, C)
            self.expect_forwarded(udp(C6, R6, port), to="dmz")
            self.assertEqual(self.expect_forwarded(udp(C2, R, port), to="wan").src, WAN)
            self.assertEqual(self.punts() > before, bool(state))
            self.assertEqual(self.expect_forwarded(echo(C, LAN, id=port), to="lan").src, LAN)
        self.assertIn("rtable 1", self.pfctl("-vss"))

        self.load(f"{UPLINKS}pass in on lan")
        self.assertEqual(self.expect_forwarded(udp(C, R, 2), to="dmz").sport, out.sport)
        self.expect_forwarded(udp(C, R, 3), to="wan")


class ATableHasOnlyItsOwnRoutes(SessionTest):
    def runTest(self):
        load_net(self, TABLES)
        self.load(
            "pass no state\npass in on lan no state rtable 2\n"
            "pass in proto udp to port 9 rtable 7\npass out no state rtable 1"
        )
        self.expect_forwarded(udp(C, "192.0.2.1"), to="wan")
        for packet in (udp(C, R), udp(C, D), udp(C, "192.0.2.1", 9, 9)):
            self.expect_dropped(packet, "no-route", answered=True)
            self.assertEqual(self.receive("lan").payload.type, 3)
        self.load("pass out\npass in on lan no state rtable 1")
        before = self.punts()
        for _ in range(2):
            self.expect_forwarded(udp(C, R), to="dmz")
        self.assertEqual(self.punts(), before)
        self.load("pass out\npass in on lan no state")
        self.expect_forwarded(udp(C, R), to="wan")


class OnlyAStateRemembersItsTable(SessionTest):
    def runTest(self):
        load_net(self, TABLES)
        for port, state in enumerate(("", "keep state (source-track)"), 1):
            self.load(f"pass out {state}\npass in on lan no state rtable 1")
            for _ in range(2):
                self.expect_forwarded(udp(C, R, port), to="dmz")
            self.load("pass out\npass in on lan no state")
            self.expect_forwarded(udp(C, R, port), to="wan")
