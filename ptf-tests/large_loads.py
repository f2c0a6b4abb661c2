"""Loads past BMv2's limits, and what goes on while a large one is made."""

from concurrent.futures import ThreadPoolExecutor

from harness import C2, C, FirewallTest, R, udp


def hosts(first, count):
    return "".join(f"{first}.{n >> 16}.{n >> 8 & 255}.{n & 255}\n" for n in range(count))


class _Limits(FirewallTest):
    slow = True
    rules = "table <t> persist\nblock\npass proto udp to port 53 no state\nblock in quick to <t>\n"

    def fits(self, cause, *arguments, stdin):
        """BMv2 must refuse it before any write, and keep the old rules."""
        written = self.firewall.info()["entries_written"]
        code, _, error = self.firewall.pfctl(*arguments, "-f-", stdin=stdin)
        self.assertEqual(code != 0, self.target == "bmv2", error)
        if code:
            self.assertIn(cause, error)
            self.assertEqual(self.firewall.info()["entries_written"], written)
            self.expect_forwarded(udp(C, R, 1, 53), to="wan")
        return not code


class MoreRulesThanEightGroups(_Limits):
    def runTest(self):
        by_destination = [f"pass in proto udp to 172.16.{n >> 8}.{n & 255} no state" for n in range(17000)]
        by_port = [f"block in proto udp to port {n}" for n in range(2000, 19000)]
        mixed = [line for pair in zip(by_destination, by_port, strict=True) for line in pair]
        if self.fits("holds 16384", stdin="\n".join(["block in", "pass out no state", *mixed])):
            # The last match wins, whichever group has it.
            for n in (0, 2047, 2048, 9999, 16999):
                address = f"172.16.{n >> 8}.{n & 255}"
                self.expect_forwarded(udp(C, address, 1, 2000 + n - 1), to="wan")
                self.expect_dropped(udp(C, address, 1, 2000 + n), "match")
            self.expect_dropped(udp(C, R, 1, 53), "match")


class MorePrefixesThanDeclared(_Limits):
    def runTest(self):
        if self.fits("more than 250000 prefixes", "-t", "t", "-T", "replace", stdin=hosts(11, 510_000)):
            self.expect_dropped(udp(C, "11.7.200.47", 1, 53), "match")
            self.expect_forwarded(udp(C, "11.7.200.48", 1, 53), to="wan")


class BansAndSessionsWhileAListLoads(FirewallTest):
    slow = True
    rules = """
        table <list> persist
        table <banned> persist
        pass proto udp keep state (source-track)
        block in quick to <list>
        block in quick from <banned>
        """

    def runTest(self):
        self.pfctl("-t", "list", "-T", "replace", "-f-", stdin=hosts(11, 20_000))
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(self.pfctl, "-t", "list", "-T", "replace", "-f-", stdin=hosts(12, 40_000))
            port = 1
            while port == 1 or not loading.done():
                self.pfctl("-t", "banned", "-T", "add", C2)
                self.expect_dropped(udp(C2, R, port, 53), "match")
                self.pfctl("-t", "banned", "-T", "delete", C2)
                self.expect_forwarded(udp(C2, R, port, 53), to="wan")  # the controller starts its session
                port += 1
            loading.result()
        self.expect_dropped(udp(C, "12.0.156.63", 1, 53), "match")
        self.expect_forwarded(udp(C, "11.0.0.1", 1, 53), to="wan")
