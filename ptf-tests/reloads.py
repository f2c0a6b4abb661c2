"""Changing rules, anchors, tables and the network while packets flow."""

import threading
import time
from collections import Counter

from harness import C2, NET, R2, WAN, C, FirewallTest, R, raw_udp, reply, udp
from harness.frames import framed
from harness.net_reload import load_net


class Traffic(threading.Thread):
    """Rounds of numbered packets, one to each port, until stopped. Ports in `passing` must all come out."""

    ROUNDS = 1_000_000
    WINDOW = 24  # packets in flight: BMv2's egress queues overflow silently

    def __init__(self, test, passing, others):
        super().__init__(daemon=True)
        self.test, self.passing, self.ports = test, set(passing), [*others, *passing]
        self.sent, self.seen, self.stopping = 0, Counter(), False

    def run(self):
        batch, network = max(1, self.WINDOW // len(self.ports)), self.test.firewall.network
        while not self.stopping and self.sent < self.ROUNDS:
            for _ in range(batch):
                self.sent += 1
                for port in self.ports:
                    self.test.dataplane.send(
                        0, *framed(network, raw_udp(C, R, 1 + self.sent % 65535, port), "lan")
                    )
            while any(self.seen[port] < self.sent for port in self.passing):
                if (arrival := self.test.poll(timeout=20)) is None:
                    return
                self.seen[arrival.flow[3]] += 1
            time.sleep(0.002)  # leave the processors to the firewall

    def __enter__(self):
        self.start()
        self.test.wait_until(lambda: self.sent, "traffic")
        return self

    def __exit__(self, *error):
        alive, self.stopping = self.is_alive(), True
        self.join()
        for port in self.passing:
            self.test.assertEqual(self.seen[port], self.sent, f"packets to port {port} were lost")
        self.test.assertTrue(alive, "the traffic ended before the changes did")


class ReloadsAreAtomic(FirewallTest):
    """The two rule sets agree on ports 1 and 2 for opposite reasons, so any mixture of them would show."""

    slow_on_bmv2 = True
    rules = """
        block all
        pass proto udp to port { 1, 3 } no state
        """
    other = f"""
        table <far> {{ {R} }}
        pass all no state
        block in on lan proto udp to <far> port 2:3
        block out on wan proto udp to port 5
        """

    def runTest(self):
        with Traffic(self, passing=[1], others=[2, 3, 4, 5]) as traffic:
            for _ in range(50):
                self.load(self.other)
                self.load(self.rules)
        self.assertEqual(traffic.seen[2] + traffic.seen[5], 0)
        for port in (3, 4):
            self.assertTrue(0 < traffic.seen[port] < traffic.sent, "both rule sets saw traffic")


class AnchorAndTableChangesAreAtomic(FirewallTest):
    rules = """
        table <t> persist { 203.0.113.0/24 }
        block all
        anchor "a"
        pass proto udp to <t> port 1 no state
        block proto udp to <t> port 2
        pass proto udp to ! <t> port 3 no state
        """

    def runTest(self):
        anchors = ("pass proto udp to port { 2 4 } no state", "pass no state\nblock proto udp to port != 4")
        self.pfctl("-a", "a", "-f-", stdin=anchors[0])
        with Traffic(self, passing=[1, 4], others=[2, 3]) as traffic:
            for turn in range(20):
                self.pfctl("-a", "a", "-f-", stdin=anchors[turn % 2])
                self.pfctl(
                    "-t", "t", "-T", "replace", *([R], ["203/8", "!203.0.113.8"], ["203.0/16"])[turn % 3]
                )
        self.assertEqual(traffic.seen[2] + traffic.seen[3], 0)


class AnErrorChangesNothing(FirewallTest):
    rules = "table <t> persist { 192.0.2.1 }\nblock all\npass proto udp to port 53"

    def runTest(self):
        def observed():
            return self.firewall.info()["entries_written"], self.pfctl("-sr"), self.pfctl("-t", "t", "-Ts")

        before = observed()
        for mistake in (
            "pass to port 22",
            'pass proto tcp from any os "Linux"',
            'anchor "a" {\n anchor "/a"\n}',
        ):
            status, _, err = self.firewall.pfctl("-f-", stdin=f"table <t> {{ {R} }}\npass all\n{mistake}\n")
            self.assertEqual(status, 1)
            self.assertRegex(err, r"^stdin:[34]: ")
            self.assertEqual(observed(), before)
        self.expect_forwarded(udp(C, R, 1000, 53), to="wan")
        self.expect_dropped(udp(C, R, 1000, 54), "match")


class StatesSurviveAReload(FirewallTest):
    rules = "block all\npass in on lan\npass out on wan inet nat-to (wan)"

    def runTest(self):
        out = self.expect_forwarded(udp(C, R, 1000, 53), to="wan")
        self.load("block all")
        self.assertEqual(self.expect_forwarded(reply(out), to="lan").dst, C)
        self.expect_dropped(udp(C, R, 1001, 53), "match")


class SmallChangesBesideTenThousandRules(FirewallTest):
    slow = True

    def runTest(self):
        many = [
            f"pass proto udp to 172.16.{n >> 8}.{n & 255} port {1000 + n % 500} no state"
            for n in range(10000)
        ]
        head = ["table <bad> persist", "block all", "pass proto udp to port 53 no state", 'anchor "small"']
        whole = self.written("-f-", stdin="\n".join([*head, *many, "block quick from <bad>"]))
        self.expect_forwarded(udp(C, "172.16.39.15", 1, 1499), to="wan")
        self.expect_forwarded(udp(C, R, 1, 53), to="wan")
        added = self.written("-t", "bad", "-T", "add", C)
        self.expect_dropped(udp(C, R, 1, 53), "match")
        anchor = self.written("-a", "small", "-f-", stdin=f"pass proto udp from {C2} to port 54 no state")
        self.expect_forwarded(udp(C2, R, 1, 54), to="wan")
        deleted = self.written("-t", "bad", "-T", "delete", C)
        self.expect_forwarded(udp(C, R, 1, 53), to="wan")
        many[5000] = "pass proto udp to port 55 no state"
        edited = self.written("-f-", stdin="\n".join([*head, *many, "block quick from <bad>"]))
        self.assertNotRegex(self.pfctl("-v", "-s", "rules"), r"Packets: [1-9]")
        self.expect_forwarded(udp(C, R, 1, 55), to="wan")
        self.expect_forwarded(udp(C, "172.16.39.15", 1, 1499), to="wan")
        self.expect_dropped(udp(C, "172.16.19.136", 1, 1000), "match")
        print(
            f"entries written: rules {whole}, add {added}, delete {deleted}, anchor {anchor}, edit {edited}"
        )
        self.assertLessEqual(edited, 200)
        self.assertGreater(whole, 10000)
        self.assertLessEqual(max(added, deleted), 20)
        self.assertLessEqual(anchor, 200)

    def written(self, *arguments, stdin=""):
        before = self.firewall.info()["entries_written"]
        self.pfctl(*arguments, stdin=stdin)
        return self.firewall.info()["entries_written"] - before


class AnchorsHaveTheirOwnTables(FirewallTest):
    rules = f'table <t> persist {{ {R} }}\npass no state\nanchor "jails/*"'

    def runTest(self):
        jail = ("-a", "jails/one")
        self.pfctl(*jail, "-f-", stdin="block quick to <t>")
        self.expect_dropped(udp(C, R), "match")
        self.pfctl(*jail, "-t", "t", "-T", "add", R2)
        self.expect_forwarded(udp(C, R), to="wan")
        self.expect_dropped(udp(C, R2), "match")
        self.pfctl(*jail, "-t", "t", "-T", "kill")
        self.expect_dropped(udp(C, R), "match")
        self.pfctl(*jail, "-F", "rules")
        self.expect_forwarded(udp(C, R), to="wan")


class DynamicAddressesFollowTheNetwork(FirewallTest):
    rules = "block all\npass in from (lan:network)\npass out on wan inet nat-to (wan)"

    def runTest(self):
        self.assertEqual(self.expect_forwarded(udp(C, R, 1000), to="wan").src, WAN)
        self.expect_dropped(udp("10.0.9.2", R), "match", on="lan")
        load_net(
            self,
            NET.replace(f"{WAN}/24", "198.51.100.9/24").replace(
                '"10.0.0.1/24"', '"10.0.0.1/24", "10.0.9.1/24"'
            ),
        )
        out = self.expect_forwarded(udp(C, R, 1001), to="wan")
        self.assertEqual((out.src, self.expect_forwarded(reply(out), to="lan").dst), ("198.51.100.9", C))
        self.expect_forwarded(udp("10.0.9.2", R), to="wan", on="lan")
        load_net(self, NET.replace('"0.0.0.0/0" = "198.51.100.254"', ""))
        self.expect_dropped(udp(C, R, 1002), "no-route", answered=True)
        self.receive("lan")
