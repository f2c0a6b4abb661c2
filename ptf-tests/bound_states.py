"""`if-bound` states, and packets that come or go by another interface."""

from scapy.layers.inet import ICMP

from harness import C6, GATEWAY, R6, C, D, R, ip, reply, tcp, udp
from harness.sessions import Connection, SessionTest

BOUND = "set state-policy if-bound\nblock\npass in on lan\npass out on wan\n"


class AReplyByAnotherLinkMeetsTheOutboundState(SessionTest):
    rules = BOUND + "pass in on dmz no state"

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            out = self.expect_forwarded(udp(client, remote))
            self.expect_forwarded(reply(out), "lan", on="dmz")
            self.expect_dropped(udp(remote, client, 7000, 40001), "match", on="dmz")
            # The state tracks it too.
            syn = self.expect_forwarded(tcp(client, remote))
            answer = self.expect_forwarded(reply(syn), "lan", on="dmz")
            ack = self.expect_forwarded(reply(answer), "wan")
            self.expect_dropped(reply(ack, payload=b"x", seq=10**9), "state-mismatch", on="dmz")
            self.expect_forwarded(reply(ack, payload=b"x"), "lan", on="dmz")
        phases = [each["dst_peer"]["phase"] for each in self.states() if each["protocol_number"] == 6]
        self.assertEqual((phases, self.state_count()), (["ESTABLISHED"] * 4, 8))
        forged = ip(R, C) / ICMP(type=3, code=1) / bytes(tcp(C, R, seq=10**9))
        self.expect_dropped(forged, "match", on="dmz")


class ItMayGetAnInboundStateOfItsOwn(SessionTest):
    rules = BOUND + "pass in on dmz flags any"

    def runTest(self):
        out = self.expect_forwarded(udp(C, R))
        for on in ("dmz", "dmz", "wan"):
            self.expect_forwarded(reply(out), "lan", on=on)
        self.assertCountEqual([each["interface"] for each in self.states()], ["lan", "wan", "dmz"])
        # But not to get a segment past the windows.
        server = Connection(self, C, R).server
        self.expect_dropped(server.segment("A", b"x", seq=10**9), "match", on="dmz")


class AProxiedHandshakeLendsNoState(SessionTest):
    rules = BOUND + "pass in on lan proto tcp synproxy state\npass in on dmz no state"

    def runTest(self):
        self.expect_forwarded(tcp(C, R), "lan")
        self.expect_dropped(tcp(C, R, flags="A"), "match", on="dmz")


class ReplyToMovesAReplyThatHasMetTheState(SessionTest):
    def runTest(self):
        for rules in (
            f"pass in on dmz inet reply-to {GATEWAY} keep state (if-bound)",
            f"pass in on dmz reply-to (wan {GATEWAY}) inet all keep state (if-bound)",
        ):
            self.load(f"block\npass out on lan\n{rules}")
            self.pfctl("-F", "states")
            for _ in range(2):
                self.expect_forwarded(reply(self.expect_forwarded(udp(D, C), "lan")), "wan")
            self.assertEqual(self.state_count(), 2)
