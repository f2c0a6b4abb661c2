"""Early accept: how many packets skip the rules, which never do, and how well the misses are estimated."""

from harness import C2, C, D, R, raw_tcp, raw_udp, udp
from harness.frames import framed
from harness.sessions import Connection
from harness.stress import FULL, Load, StressTest

RULES = f"""
    table <spared> persist {{ {C2} }}
    block all
    pass proto tcp to port 80
    pass proto udp to port 9
    pass proto udp to port 10 no state
    pass in on wan inet proto tcp to port 22 rdr-to {D} port 22
    """


def probes(src, dst, count):
    return (raw_udp(src, dst, 1000 + n, 7) for n in range(count))


class EarlyTest(StressTest):
    rules = RULES

    def early(self):
        return self.firewall.info()["early_accept"]


class ThePapersExample(EarlyTest):
    separate = fresh = True
    flags = ("--early-accept", "lan,dmz", "--early-fixed", "0.75", "--early-exempt", "spared")

    def runTest(self):
        count = 20000 if FULL else 2000
        # Permitted packets go between the probes, so that the estimate has something to get wrong.
        mixed = (each for probe in probes(C, D, count) for each in (probe, raw_udp(C, D, 1, 10)))
        there = [each for each in self.exchange(mixed) if each.flow[3] == 7]
        back = self.exchange(raw_udp(D, C, 7, each.flow[2]) for each in there)
        # Five standard deviations at the quick size.
        self.assertAlmostEqual(len(there) / count, 0.75, delta=0.05)
        self.assertAlmostEqual(len(back) / count, 0.5625, delta=0.056)
        missed = len(there) + len(back)
        draws = 2 * count + len(there)
        self.wait_until(lambda: (now := self.early())["accepted"] + now["checked"] == draws, "the count")
        self.assertAlmostEqual(self.early()["estimated_missed"], missed, delta=0.1 * missed)
        self.report(
            f"one way {len(there) / count:.1%}, both {len(back) / count:.1%}, {missed} missed, {self.early()}"
        )
        self.assertEqual(self.state_count(), 0)
        self.assertIn("EARLY ACCEPT IS ON", self.pfctl("-s", "info"))
        self.assertRegex(self.firewall.log(), r"EARLY ACCEPT IS ON(.|\n)*probability 0.75, \d+ packets")

        self.spares()
        self.refuses_translation()
        self.lapses_without_its_controller()

    def spares(self):
        for ends in ((C2, D), (D, C2), (C, R), (R, D)):
            self.assertEqual(self.exchange(probes(*ends, 40)), [])
        self.assertEqual(self.exchange(raw_tcp(C, D, 1000 + n, 81) for n in range(40)), [])
        for port in range(1000, 1010):
            connection = Connection(self, C, D, port)
            connection.carry(connection.server, "PA", b"permitted")
        self.assertEqual(self.state_count(), 20)
        self.pfctl("-t", "spared", "-T", "add", C)
        self.assertEqual(self.exchange(probes(C, D, 40)), [])
        self.pfctl("-t", "spared", "-T", "delete", C)

    def refuses_translation(self):
        status, _, error = self.firewall.pfctl(
            "-f", "-", stdin=RULES + "match out on dmz inet nat-to (dmz)\n"
        )
        self.assertNotEqual(status, 0)
        self.assertRegex(error, r"stdin:8: .*translate.* from lan to dmz")
        status, _, error = self.firewall.pfctl("-f", "-", stdin=RULES + "match log on dmz\n")
        self.assertRegex(error, r"stdin:8: .*to the controller")

    def lapses_without_its_controller(self):
        self.firewall.kill_controller()
        self.let_pass(1.1)
        frames = (framed(self.firewall.network, each) for each in probes(C, D, 200))
        with Load(self, frames, wanted=lambda arrival: True) as load:
            load.join()
        self.assertEqual((load.loss, load.arrivals.qsize()), (0, 0))


class TheProbabilityFollowsTheLoad(EarlyTest):
    slow = True
    fresh = True
    flags = ("--early-accept", "lan,dmz", "--early-capacity", "100", "--early-max", "0.5")

    def runTest(self):
        self.expect_dropped(udp(C, D), "match")
        self.assertEqual(self.early()["probability"], 0)
        permitted = framed(self.firewall.network, raw_udp(C, D, 9, 9))
        with Load(self, iter(lambda: permitted, None), rate=1000):
            self.wait_until(lambda: self.early()["probability"] == 0.5, "the upper bound")

            def backed_off():
                self.send(udp(C, D))
                return self.early()["probability"] < 0.2

            self.wait_until(backed_off, "blocks to lower it")
        self.wait_until(lambda: self.early()["probability"] == 0, "light load")
