"""TCP's windows and phases, sloppy states, modulation and `reassemble tcp`."""

from scapy.layers.inet import ICMP, IP, TCP

from harness import C6, GATEWAY, R6, WAN, C, R, raw_tcp, reply, tcp
from harness.sessions import WRAP, Connection, SessionTest, ends

STRICT = "block all\npass in on lan\npass out on wan\n"
SCALED = ([("WScale", 7)], [("WScale", 7)])
FULL = bytes(1460)


def option(packet, name):
    return dict(packet[TCP].options)[name]


class AScaledWindowHolds100Segments(SessionTest):
    rules = STRICT

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            connection = Connection(self, client, remote, window=16384, options=SCALED)
            server, size = connection.server, 1440
            segments = (
                raw_tcp(
                    remote, client, 80, 40000, 0x10, server.seq + n * size, server.ack, payload=bytes(size)
                )
                for n in range(100)
            )
            self.assertEqual(len(self.exchange(segments)), 100)
            # The last byte that the client has room for, and one more.
            edge = server.seq + (16384 << 7)
            self.expect_dropped(server.segment("A", b"x", seq=edge), "state-mismatch")
            self.expect_forwarded(server.segment("A", b"x", seq=edge - 1))


class ADeclinedScaleLeavesThePlainWindow(SessionTest):
    rules = STRICT

    def runTest(self):
        server = Connection(self, C, R, window=16384, options=(SCALED[0], [])).server
        self.expect_dropped(server.segment("A", b"x", seq=server.seq + 16384), "state-mismatch")
        self.expect_forwarded(server.segment("A", b"x", seq=server.seq + 16383))


class StraySegmentsLeaveTheConnectionAlive(SessionTest):
    rules = STRICT

    def runTest(self):
        # It starts just before the sequence numbers wrap.
        connection = Connection(self, C, R, seq=WRAP - 700)
        client, server = connection.client, connection.server
        connection.carry(client, "A", FULL)
        for stray in (
            server.segment("R", seq=server.seq + 10**9),
            server.segment("R", seq=server.seq + 100),
            server.segment("A", b"old", seq=server.seq - 20000),
            server.segment("A", ack=server.ack + 10**6),
            server.segment("A", ack=server.ack - 10**6),
            server.segment("FA", seq=server.seq + 10**6),
        ):
            self.expect_dropped(stray, "state-mismatch")
        connection.carry(server, "A", FULL)
        self.expect_forwarded(server.segment("A", FULL, seq=server.seq - len(FULL)))
        self.assertEqual({each["src_peer"]["phase"] for each in self.states()}, {"ESTABLISHED"})


class NoSynEntersAHalfClosedConnection(SessionTest):
    rules = STRICT

    def runTest(self):
        connection = Connection(self, C, R)
        connection.carry(connection.client, "FA")
        connection.carry(connection.server)
        self.expect_dropped(connection.client.segment("S"), "state-mismatch", answered=True)
        self.assertEqual(self.receive("lan")[TCP].flags, "A")


class AClientThatHasForgottenAConnectionIsChallenged(SessionTest):
    def runTest(self):
        kinds = ("keep state", "keep state (sloppy)", "nat-to (wan) modulate state")
        for port, kind in enumerate(kinds, 40000):
            self.load(f"block\npass in on lan no state\npass out on lan no state\npass out on wan {kind}")
            for source, remote in ((C, R), (C6, R6)):
                connection = Connection(self, source, remote, port)
                client = connection.client
                for end in (client, connection.server):
                    connection.carry(end, "PA", b"hello")
                syn = client.segment("S", seq=client.seq + 10, ack=0)
                self.expect_dropped(syn, "state-mismatch", answered=True)
                told = self.receive("lan")
                self.assertEqual(
                    (ends(told), told[TCP].flags, told.seq, told.ack),
                    ((remote, 80, source, port), "A", client.ack, client.seq),
                )
                self.expect_forwarded(client.segment("R", seq=told.ack, ack=0), "wan")
                self.expect_forwarded(syn, "wan")


class AClosingConnectionTakesAnyEmptySegmentButAReset(SessionTest):
    rules = STRICT

    def runTest(self):
        connection = Connection(self, C, R)
        connection.carry(connection.client, "FA")
        connection.carry(connection.server)
        far = {"seq": 10**9, "ack": 10**9}
        self.expect_dropped(connection.server.segment("RA", **far), "state-mismatch")
        self.expect_dropped(connection.server.segment("A", b"x", **far), "state-mismatch")
        self.expect_forwarded(connection.server.segment("A", **far), "lan")


class ABlockedSynStillEndsAClosedConnection(SessionTest):
    rules = STRICT

    def runTest(self):
        connection = Connection(self, C, R)
        connection.close()
        self.expect_forwarded(connection.server.segment("A"), "lan")
        self.expect_dropped(connection.server.segment("S"), "match")
        self.expect_dropped(connection.server.segment("A"), "match")
        self.assertEqual(self.state_count(), 0)


class AServerThatRemembersAnOlderConnectionIsReset(SessionTest):
    rules = STRICT + "pass out on wan inet nat-to (wan) modulate state"

    def runTest(self):
        for client, remote in ((C, R), (C6, R6)):
            syn = self.expect_forwarded(tcp(client, remote))
            old = (syn.seq + 10**9) % WRAP
            self.expect_dropped(reply(syn, flags="A", seq=77, ack=old), "state-mismatch", answered=True)
            reset = self.receive("wan")
            self.assertEqual((ends(reset), reset.seq, reset.ack, reset[TCP].flags), (ends(syn), old, 0, "R"))
            self.expect_forwarded(reply(self.expect_forwarded(tcp(client, remote))), to="lan")


class AnErrorCanQuoteASynWithData(SessionTest):
    rules = STRICT

    def runTest(self):
        syn = self.expect_forwarded(tcp(C, R, payload=FULL))
        error = IP(src=GATEWAY, dst=C) / ICMP(type=3, code=4, nexthopmtu=1280) / bytes(syn)[:28]
        self.expect_forwarded(error, to="lan")


class AStragglerOpensNoWindowForErrors(SessionTest):
    rules = STRICT

    def runTest(self):
        self.expect_forwarded(tcp(C, R, seq=1000))
        self.expect_forwarded(tcp(C, R, seq=30000))
        error = IP(src=GATEWAY, dst=C) / ICMP(type=3, code=1) / bytes(tcp(C, R, seq=10**9))
        self.expect_dropped(error, "state-mismatch")


class ALoneAckCreatesNoState(SessionTest):
    rules = STRICT

    def runTest(self):
        for flags in ("A", "SA", "R"):
            self.expect_dropped(tcp(C, R, flags=flags), "match")
        self.assertEqual(self.state_count(), 0)


class FlagsAnyPicksUpAConnectionInMidStream(SessionTest):
    rules = "block all\npass in on lan flags any\npass out on wan flags any"

    def runTest(self):
        self.expect_forwarded(tcp(C, R, flags="A", seq=7000, ack=9000, payload=FULL))
        self.expect_forwarded(tcp(R, C, 80, 40000, "A", FULL, seq=9000, ack=7000 + len(FULL)))
        self.expect_forwarded(tcp(C, R, flags="A", seq=7000 + len(FULL), ack=9000 + len(FULL)))
        self.expect_dropped(tcp(R, C, 80, 40000, "A", FULL, seq=10**9, ack=7000), "state-mismatch")


class EachPhaseHasItsTimeout(SessionTest):
    rules = STRICT

    def expect(self, client, server, timeout):
        for state in self.states():
            self.assertEqual((state["src_peer"]["phase"], state["dst_peer"]["phase"]), (client, server))
            self.assertTrue(timeout - 14 < state["expires_in"] <= timeout, state["expires_in"])
        self.assertEqual(self.state_count(), 2)

    def runTest(self):
        steps = (
            (tcp(C, R, flags="S", seq=1), "SYN_SENT", "CLOSED", 120),
            (tcp(R, C, 80, 40000, "SA", seq=9, ack=2), "ESTABLISHED", "SYN_SENT", 30),
            (tcp(C, R, flags="A", seq=2, ack=10), "ESTABLISHED", "ESTABLISHED", 86400),
            (tcp(C, R, flags="FA", seq=2, ack=10), "CLOSING", "ESTABLISHED", 900),
            (tcp(R, C, 80, 40000, "FA", seq=10, ack=3), "FIN_WAIT_2", "CLOSING", 45),
            (tcp(C, R, flags="A", seq=3, ack=11), "FIN_WAIT_2", "FIN_WAIT_2", 90),
            (tcp(C, R, flags="S", seq=10**9), "SYN_SENT", "CLOSED", 120),
            (tcp(R, C, 80, 40000, "RA", seq=0, ack=10**9 + 1), "TIME_WAIT", "TIME_WAIT", 90),
        )
        for packet, *expected in steps:
            self.expect_forwarded(packet)
            self.expect(*expected)


class AClosedTranslatedTupleCanBeOpenedAgain(SessionTest):
    rules = STRICT + "match out on wan inet nat-to (wan)"

    def runTest(self):
        Connection(self, C, R).close()
        again = Connection(self, C, R, seq=10**9)
        again.carry(again.server, "A", FULL)
        self.assertEqual(self.state_count(), 2)


class SloppyChecksNoNumbers(SessionTest):
    rules = "block all\npass in on lan keep state (sloppy)\npass out on wan keep state (sloppy)"

    def runTest(self):
        server = Connection(self, C, R).server
        self.expect_forwarded(server.segment("A", FULL, seq=10**9, ack=2 * 10**9))
        # Only one direction is seen, and the connection still counts as established.
        self.expect_forwarded(tcp(C, R, 40001))
        self.expect_forwarded(tcp(C, R, 40001, flags="A", seq=1001, ack=77))
        self.assertEqual({each["dst_peer"]["phase"] for each in self.states()}, {"ESTABLISHED"})

        self.load("block all\npass in on lan keep state (sloppy)\npass out on wan")
        server = Connection(self, C, R, 40002).server
        self.expect_dropped(server.segment("A", FULL, seq=10**9), "state-mismatch")


class ModulationShiftsEveryNumber(SessionTest):
    rules = STRICT + "pass out on wan modulate state"

    def runTest(self):
        offsets = set()
        for client, remote in ((C, R), (C6, R6)):
            connection = Connection(self, client, remote)
            out, back = (connection.syn.seq - 1000) % WRAP, (connection.syn_ack.seq - 5000) % WRAP
            offsets |= {out, back}
            self.assertEqual(connection.syn_ack.ack, 1001)
            before = self.punts()
            data = connection.carry(connection.client, "A", b"hello")
            self.assertEqual((data.seq, data.ack), ((1001 + out) % WRAP, 5001))
            self.sack(connection, out)
            self.assertEqual(self.punts(), before)
        self.assertEqual(len(offsets - {0}), 4)

    def sack(self, connection, offset):
        stamps = ("Timestamp", (1, 2))
        for count, before, after in (
            (1, [("NOP", None)] * 2, []),
            (2, [("NOP", None)], [stamps]),  # at an odd offset, which the checksum feels
            (3, [("NOP", None), ("NOP", None), stamps, ("NOP", None), ("NOP", None)], []),
            (4, [], []),
        ):
            edges = tuple(range(2000, 2000 + 200 * count, 100))
            seen = tuple((edge + offset) % WRAP for edge in edges)
            out = connection.carry(connection.server, options=[*before, ("SAck", seen), *after])
            self.assertEqual(option(out, "SAck"), edges)
            self.assertEqual(dict(out[TCP].options).get("Timestamp"), dict(before + after).get("Timestamp"))


class AnErrorQuotesModulatedNumbers(SessionTest):
    rules = STRICT + "pass out on wan inet nat-to (wan) modulate state"

    def runTest(self):
        connection = Connection(self, C, R)
        sent = connection.client.segment("A", b"too big", ttl=63)
        out = connection.carry(connection.client, "A", b"too big")

        def error(quoted):
            return IP(src=GATEWAY, dst=WAN) / ICMP(type=3, code=4, nexthopmtu=1280) / bytes(quoted)

        told = self.expect_forwarded(error(out), to="lan")
        self.assertEqual((told.src, told.dst, bytes(told[ICMP].payload)), (GATEWAY, C, bytes(sent)))
        out.seq = (out.seq + 10**6) % WRAP
        self.expect_dropped(error(out), "state-mismatch")


class ReassembleTcp(SessionTest):
    def runTest(self):
        for port, rules in enumerate(
            ("match all scrub (reassemble tcp)\n", "scrub all reassemble tcp\n"), 40000
        ):
            self.load(rules + STRICT)
            self.check(port)

    def check(self, port):
        def stamp(value, echo):
            return [("NOP", None), ("NOP", None), ("Timestamp", (value % WRAP, echo % WRAP))]

        def from_client(flags, seq, value, echo, payload=b"", ttl=64):
            options = stamp(value, echo) if value else []
            return tcp(C, R, port, 80, flags, payload, ttl, seq=seq, ack=10, options=options)

        sent, _ = option(self.expect_forwarded(from_client("S", 1, 100, 0)), "Timestamp")
        answer = tcp(R, C, 80, port, "SA", seq=9, ack=2, options=stamp(7000, sent))
        heard, echoed = option(self.expect_forwarded(answer), "Timestamp")
        self.assertEqual(echoed, 100)
        self.assertNotEqual(sent, 100)
        self.assertNotEqual(heard, 7000)

        out = self.expect_forwarded(from_client("A", 2, 101, heard, b"x", ttl=5))
        self.assertEqual((option(out, "Timestamp"), out.ttl), (((sent + 1) % WRAP, 7000), 63))
        for value, echo in ((99, heard), (10**8, heard), (102, heard + 1), (102, heard - 1), (0, 0)):
            self.expect_dropped(from_client("A", 3, value, echo, b"x"), "bad-timestamp")
        self.expect_forwarded(from_client("A", 3, 102, heard, b"x"))
