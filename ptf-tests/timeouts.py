"""When states expire. The engine's clock is set, and BMv2 waits for short timeouts."""

from scapy.packet import Raw

from harness import C2, R2, C, R, echo, ip, raw_udp, reply, tcp, udp
from harness.sessions import Connection, SessionTest

OPEN = f"block all\npass in on lan\npass out on wan\npass out on wan from {C2} nat-to (wan) static-port\n"


class ClassesAndOptions(SessionTest):
    def left(self):
        (seconds,) = {round(each["expires_in"]) for each in self.states()}
        return seconds

    def expect(self, packet, seconds):
        out = self.expect_forwarded(packet)
        self.assertTrue(seconds - 50 < self.left() <= seconds, f"{self.left()} s, not {seconds}")
        return out

    def runTest(self):
        classes = ("udp.first", "udp.single", "udp.multiple", "other.first", "other.single", "other.multiple")
        seconds = ", ".join(
            f"{name} {100 * n}" for n, name in enumerate((*classes, "icmp.first", "icmp.error"), 1)
        )
        self.load(f"set timeout {{ {seconds} }}\n{OPEN}")
        there, back = (ip(*pair) / Raw(b"payload") for pair in ((C, R), (R, C)))
        there.proto = back.proto = 47
        for steps in (
            ((udp(C, R), 100), (udp(C, R), 200), (reply(udp(C, R)), 300), (udp(C, R), 300)),
            ((there, 400), (there, 500), (back, 600)),
            ((echo(C, R), 700), (reply(echo(C, R)), 800)),
        ):
            for step in steps:
                self.expect(*step)
            self.pfctl("-F", "states")

        self.load(OPEN)
        self.expect(tcp(C, R), 120)
        self.load("set optimization conservative\n" + OPEN)
        self.assertGreater(self.left(), 3500)


class TimedTest(SessionTest):
    clock = or_real_time = slow_on_bmv2 = True


class ExpiryFreesBothRegions(TimedTest):
    slow_on_bmv2 = False
    rules = "set timeout { udp.first 1, udp.multiple 1 }\n" + OPEN

    def runTest(self):
        answers = [reply(self.expect_forwarded(udp(client, R))) for client in (C, C2)]
        self.let_pass(2)
        self.wait_for_states(0)
        for answer in answers:
            self.expect_dropped(answer, "match")


class ATimeoutOfZeroLetsTheFirstPacketPass(TimedTest):
    rules = "set timeout { tcp.first 0, udp.first 0, icmp.first 0 }\n" + OPEN

    def runTest(self):
        for build in (tcp, udp, echo):
            for client in (C, C2):
                self.expect_forwarded(build(client, R))
        self.let_pass(2)
        self.wait_for_states(0)


class TrafficOneWayKeepsBothWaysAlive(TimedTest):
    rules = "set timeout { udp.first 2, udp.single 2 }\n" + OPEN

    def runTest(self):
        inserts = self.firewall.info()["states"]["inserts"]
        for _ in range(15):
            answers = [reply(self.expect_forwarded(udp(client, R))) for client in (C, C2)]
            self.let_pass(0.2)
        for answer in answers:
            self.expect_forwarded(answer, to="lan")
        self.assertEqual(self.firewall.info()["states"]["inserts"], inserts + 4)


class AReopenedTupleOutlivesTheOldExpiry(TimedTest):
    rules = "set timeout { udp.first 1, udp.multiple 600 }\n" + OPEN

    def runTest(self):
        # Each is reopened at another moment around its expiry, and so around the controller's removing it.
        flows = [(client, R, 1000 + n, 53) for n in range(20) for client in (C, C2)]
        self.exchange(raw_udp(*flow) for flow in flows)
        self.let_pass(0.9)
        answers = []
        for flow in flows:
            answers.append(reply(self.expect_forwarded(udp(*flow))))
            self.expect_forwarded(answers[-1])
            self.let_pass(0.015 if self.clock else 0.005)
        self.let_pass(1.3)
        self.assertEqual(len(self.exchange(answers)), len(flows))
        self.assertEqual(self.state_count(), 2 * len(flows))


class AdaptiveTimeoutsReachExistingStates(SessionTest):
    rules = "set timeout { udp.first 1000, adaptive.start 20, adaptive.end 60 }\n" + OPEN

    def runTest(self):
        def longest():
            return max(each["expires_in"] for each in self.states())

        self.exchange(raw_udp(C, R, 1000 + n, 53) for n in range(10))
        self.assertGreater(longest(), 950)
        self.exchange(raw_udp(C, R2, 1000 + n, 53) for n in range(10))
        self.wait_until(lambda: 450 < longest() <= 500, "timeouts to halve")
        self.pfctl("-k", C, "-k", R2)
        self.wait_until(lambda: longest() > 900, "timeouts to recover")


class ARuleHasItsOwnTimeouts(TimedTest):
    rules = "block all\npass in on lan keep state (udp.first 1)\npass out on wan keep state (udp.first 500)"

    def runTest(self):
        answer = reply(self.expect_forwarded(udp(C, R)))
        self.let_pass(1)
        self.wait_until(
            lambda: [each["interface"] for each in self.states()] == ["wan"], "one state to expire"
        )
        self.assertGreater(self.states()[0]["expires_in"], 400)
        # The reply still comes in, but nothing lets it out to the LAN any more.
        self.expect_dropped(answer, "match")


class ANewStateDoesNotInheritTimeouts(TimedTest):
    rules = "pass in keep state (udp.first 1, udp.single 1)\npass out keep state (udp.first 500)"

    def runTest(self):
        self.expect_forwarded(udp(C, R))
        self.let_pass(1)
        self.wait_until(lambda: len(self.states()) == 1, "one state to expire")
        self.load("set timeout udp.single 500\npass")
        self.expect_forwarded(udp(C, R))
        self.assertEqual([each["expires_in"] > 400 for each in self.states()], [True, True])


class ExpiryIsExact(SessionTest):
    clock = True
    rules = OPEN

    def runTest(self):
        connections = [Connection(self, client, R) for client in (C, C2)]
        for _ in range(2):
            self.let_pass(86400 - 0.001)
            for each in connections:
                each.carry(each.server, "PA", b"data")
        self.let_pass(86400)
        for each in connections:
            self.expect_dropped(each.server.segment(), "match")
        self.let_pass(1)
        self.wait_for_states(0)
