"""Limits on states, sources, connections and packet rates."""

from harness import C2, C6, R2, R6, C, R, S, reply, tcp, udp
from harness.sessions import Connection, SessionTest


class LimitTest(SessionTest):
    def serve(self, options, extra=""):
        self.load(f"block all\npass on lan no state\n{extra}\npass in on wan keep state ({options})")
        self.hits = self.limit_hits()

    def expect_hits(self, **names):
        moved = {
            name: count - self.hits[name]
            for name, count in self.limit_hits().items()
            if count != self.hits[name]
        }
        self.assertEqual(moved, {name.replace("_", "-"): count for name, count in names.items()})

    def refused_connection(self, src, port):
        """The handshake's last packet is the one that counts."""
        self.expect_dropped(
            reply(self.expect_forwarded(reply(self.expect_forwarded(tcp(src, S, port))))), "src-limit"
        )


class TheStateLimitHoldsInBothRegions(SessionTest):
    rules = (
        "set limit states 6\nset timeout { adaptive.start 0, adaptive.end 0 }\n"
        f"pass\npass out on wan from {C2} nat-to (wan)"
    )

    def runTest(self):
        answers = [reply(self.expect_forwarded(udp(*pair))) for pair in ((C, R), (C2, R), (C6, R6))]
        for client in (C, C2):
            self.expect_dropped(udp(client, R2), "memory")
        for answer in answers:
            self.expect_forwarded(answer)
        self.pfctl("-k", C)
        self.expect_forwarded(udp(C2, R2))
        self.assertEqual(self.state_count(), 6)


class MaxStatesOfARule(LimitTest):
    def runTest(self):
        self.serve("max 2")
        for src in (R, R2):
            self.expect_forwarded(udp(src, S))
        self.expect_dropped(udp(R, S, 1), "state-limit")
        self.expect_hits(**{"max states per rule": 1})
        self.pfctl("-k", R2)
        self.expect_forwarded(udp(R, S, 1))


class MaxSrcStatesAndNodes(LimitTest):
    def runTest(self):
        self.serve("source-track rule, max-src-states 2, max-src-nodes 2")
        for src, port in ((R, 1), (R, 2), (R2, 1)):
            self.expect_forwarded(udp(src, S, port))
        self.expect_dropped(udp(R, S, 3), "src-limit")
        self.expect_dropped(udp("203.0.113.9", S), "src-limit")
        self.expect_hits(max_src_states=1, max_src_nodes=1)
        self.assertEqual({each["address"]: each["states"] for each in self.sources()}, {R: 2, R2: 1})
        self.pfctl("-k", R)
        self.expect_forwarded(udp("203.0.113.9", S))


class MaxSrcConnCountsFinishedHandshakes(LimitTest):
    def runTest(self):
        self.serve("max-src-conn 2")
        # A spoofed SYN never finishes, and so can't use up the real host's connections.
        for port in range(100, 105):
            self.expect_forwarded(tcp(R, S, port))
        open_ones = [Connection(self, R, S, port) for port in (1, 2)]
        self.refused_connection(R, 3)
        self.expect_hits(max_src_conn=1)
        Connection(self, R2, S)
        before = self.punts()
        for each in open_ones:
            each.carry(each.client, "PA", b"data")
        self.assertEqual(self.punts(), before)


class OverloadFillsATableAndFlushes(LimitTest):
    def runTest(self):
        for src, flush, survives in ((R, "flush", True), (R2, "flush global", False)):
            extra = "block in quick from <abusers>\npass in quick on wan proto udp"
            self.serve(f"max-src-conn-rate 2/1000, overload <abusers> {flush}", extra)
            self.expect_forwarded(udp(src, S))
            first, _ = (Connection(self, src, S, port) for port in (1, 2))
            self.refused_connection(src, 3)
            self.wait_until(
                lambda src=src: src in self.pfctl("-t", "abusers", "-T", "show", check=False), "the table"
            )
            self.wait_for_states(1)
            self.expect_dropped(first.client.segment(), "match")
            self.expect_dropped(tcp(src, S, 4), "match")
            (self.expect_forwarded if survives else self.expect_dropped)(udp(src, S))


class MaxPktRate(SessionTest):
    rules = "block all\npass out no state\npass in proto udp no state max-pkt-rate 5/1000"

    def runTest(self):
        self.assertEqual(len(self.exchange([udp(C, R)] * 12)), 5)


class MaxPktRateCoversTheRulesStates(SessionTest):
    """Requests count, whichever flow they are of. Replies don't."""

    rules = "block all\npass out nat-to (wan)\npass in on lan proto udp max-pkt-rate 5/1000"

    def runTest(self):
        for port in (1, 1, 2, 1, 2):
            out = self.expect_forwarded(udp(C, R, port), "wan")
            self.expect_forwarded(reply(out), "lan")
        for port in (1, 2, 3):
            self.expect_dropped(udp(C, R, port), "match")
        self.expect_forwarded(reply(out), "lan")
        self.assertEqual(self.state_count(), 4)
