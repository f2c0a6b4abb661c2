"""`synproxy state` and `set syncookies`: a server hears only of clients that have finished a handshake."""

from scapy.layers.inet import TCP

from harness import R6, S6, WAN, R, S, raw_tcp, tcp
from harness.sessions import WRAP, SessionTest, ends


class ProxyTest(SessionTest):
    def knock(self, client, public, port):
        """Sends a SYN, and returns the firewall's answer."""
        self.send(tcp(client, public, port, 80, seq=100, options=[("MSS", 1400), ("WScale", 7)]))
        answer = self.receive("wan")
        self.assertEqual(
            (ends(answer), answer[TCP].flags, answer.ack), ((public, 80, client, port), "SA", 101)
        )
        self.assertEqual(answer[TCP].options, [("MSS", 1400)])
        return answer

    def prove(self, answer):
        """Completes the client's handshake, and returns the SYN that the server gets."""
        self.send(tcp(answer.dst, answer.src, answer.dport, 80, "A", seq=101, ack=(answer.seq + 1) % WRAP))
        syn = self.receive("lan")
        self.assertEqual((syn.src, syn.sport, syn[TCP].flags), (answer.dst, answer.dport, "S"))
        return syn

    def converse(self, answer, syn):
        client, port, public, server = answer.dst, answer.dport, answer.src, syn.dst
        self.send(tcp(server, client, syn.dport, port, "SA", seq=9000, ack=(syn.seq + 1) % WRAP, window=4000))
        acks = {each.interface: each.packet for each in self.collect(2)}
        self.assertEqual((acks["lan"].ack, acks["lan"].window), (9001, 16384))
        self.assertEqual((acks["wan"].ack, acks["wan"].window), (101, 4000))

        before, heard = self.punts(), (answer.seq + 1) % WRAP
        out = self.expect_forwarded(tcp(client, public, port, 80, "PA", b"GET", seq=101, ack=heard), to="lan")
        self.assertEqual((out.dst, out.seq, out.ack), (server, (syn.seq + 1) % WRAP, 9001))
        data = tcp(server, client, syn.dport, port, "PA", b"200", seq=9001, ack=(syn.seq + 4) % WRAP)
        out = self.expect_forwarded(data, to="wan")
        self.assertEqual((out.src, out.seq, out.ack), (public, heard, 104))
        self.assertEqual(self.punts(), before)
        self.expect_dropped(tcp(client, public, port, 80, "A", b"x", seq=10**9, ack=heard), "state-mismatch")


class Synproxy(ProxyTest):
    rules = f"""block all
        pass in on wan inet proto tcp to (wan) port 80 rdr-to {S} port 8080 synproxy state
        pass in on wan inet6 proto tcp to port 80 synproxy state
        pass out on lan"""

    def runTest(self):
        for client, public, server in ((R, WAN, (S, 8080)), (R6, S6, (S6, 80))):
            answer = self.knock(client, public, 40000)
            self.assertEqual(self.knock(client, public, 40000).seq, answer.seq)
            self.expect_dropped(
                tcp(client, public, flags="A", seq=101, ack=(answer.seq + 2) % WRAP), "synproxy"
            )
            syn = self.prove(answer)
            self.assertEqual((syn.dst, syn.dport), server)
            self.converse(answer, syn)


class ARefusalReachesTheClient(ProxyTest):
    rules = Synproxy.rules

    def runTest(self):
        answer = self.knock(R, WAN, 40000)
        syn = self.prove(answer)
        reset = self.expect_forwarded(tcp(S, R, 8080, 40000, "RA", seq=0, ack=(syn.seq + 1) % WRAP), to="wan")
        self.assertEqual((reset.src, reset[TCP].flags, reset.seq), (WAN, "RA", (answer.seq + 1) % WRAP))
        self.wait_for_states(0)


class AFinCompletesNoHandshakeButThatOfACookie(ProxyTest):
    rules = "block all\npass in on wan proto tcp to port 80 synproxy state\npass out on lan"

    def finish(self, port):
        return tcp(R, S, port, 80, "FA", seq=101, ack=(self.knock(R, S, port).seq + 1) % WRAP)

    def runTest(self):
        self.expect_dropped(self.finish(40000), "synproxy")
        self.load(f"set syncookies always\n{self.rules}")
        syn = self.expect_forwarded(self.finish(40001), "lan")
        self.assertEqual((syn.sport, syn[TCP].flags), (40001, "S"))


class OnlyTheClassicDialectProxiesOnTheWayOut(ProxyTest):
    rules = "block all\npass in on wan\npass on lan proto tcp synproxy state"

    def runTest(self):
        self.assertEqual(self.expect_forwarded(tcp(R, S, 40000), "lan").seq, 1000)
        # Nor does a session that the controller starts for another reason.
        self.load(f"{self.rules} (max-src-states 9)")
        self.assertEqual(self.expect_forwarded(tcp(R, S, 40001), "lan").seq, 1000)
        self.load(self.rules, "--dialect", "classic")
        self.knock(R, S, 40002)


class SyncookiesKeepNothingForASyn(ProxyTest):
    rules = "set syncookies always\nblock all\npass in on wan proto tcp to port 80\npass out on lan"

    def runTest(self):
        for client, server in ((R, S), (R6, S6)):
            before = self.state_count()
            answer = self.knock(client, server, 40000)
            self.expect_dropped(tcp(client, server, flags="A", seq=101, ack=(answer.seq + 9) % WRAP), "match")
            self.expect_dropped(tcp(client, server, dport=81), "match")
            self.assertEqual(self.state_count(), before)
            self.converse(answer, self.prove(answer))


class AdaptiveSyncookiesFollowTheHalfOpenStates(ProxyTest):
    rules = """set limit states 100
        set syncookies adaptive (start 25%, end 12%)
        block all
        pass in on wan proto tcp to port 80
        pass out on lan"""

    def runTest(self):
        floods = self.limit_hits()["synfloods detected"]
        arrivals = self.exchange(raw_tcp(R, S, port, 80) for port in range(1000, 1013))
        self.assertEqual({each.interface for each in arrivals}, {"lan"})
        self.wait_until(lambda: self.limit_hits()["synfloods detected"] == floods + 1, "the flood to be seen")
        answer = self.knock(R, S, 40000)
        self.pfctl("-F", "states")
        ports = iter(range(2000, 3000))
        self.wait_until(lambda: self.expect_forwarded(tcp(R, S, next(ports))).dst == S, "cookies to end")
        # A cookie from before still counts.
        self.converse(answer, self.prove(answer))
