"""A restarted controller takes up the live rules, and a restarted switch gets them back."""

import json
import threading

from reloads import Traffic

from harness import R2, C, FirewallTest, R, udp


class LiveRulesOutliveControllerAndSwitch(FirewallTest):
    slow = True
    rules = "block all"
    separate = fresh = True

    def runTest(self):
        self.pfctl("-f-", stdin='table <t> persist\nblock all\nanchor "a"\nblock quick to <t>')
        self.pfctl("-a", "a", "-f-", stdin='pass proto udp to port 1 no state label "one"')
        self.pfctl("-t", "t", "-T", "add", R2)
        listing = self.pfctl("-a", "*", "-sr")

        with Traffic(self, passing=[1], others=[2]) as traffic:
            self.firewall.kill_controller()
            self.firewall.start_controller()
        self.assertEqual(traffic.seen[2], 0)
        self.assertIn("differs from the live rules", self.firewall.controller.output)
        self.assertEqual(json.loads(self.pfctl("-a", "a", "-sl", "--json"))[0]["packets_in"], traffic.sent)
        self.check_rules(listing)

        self.kill_in_mid_reload()
        self.check_rules(listing)

        self.firewall.kill_switch()
        self.firewall.start_switch()
        self.wait_until(lambda: self.firewall.pfctl("-si")[0] == 0, "the controller to reconnect", timeout=60)
        self.check_rules(listing)

        self.firewall.kill_controller()
        (self.firewall.directory / "journal").write_text("damaged\n")
        self.firewall.start_controller()
        self.assertIn("is damaged", self.firewall.controller.output)
        self.assertEqual(self.pfctl("-a", "*", "-sr"), "block drop all\n")
        self.expect_dropped(udp(C, R, 1, 1), "match")

    def kill_in_mid_reload(self):
        """Once the journal has a change, the next controller finishes it."""
        journal = self.firewall.directory / "journal"
        many = "".join(f"pass proto udp to port {port} no state\n" for port in (1, *range(1000, 3000, 2)))
        arguments = {"args": ("-a", "a", "-f-"), "kwargs": {"stdin": many}}
        loading = threading.Thread(target=self.firewall.pfctl, **arguments)
        with Traffic(self, passing=[1], others=[2]) as traffic:
            loading.start()
            self.wait_until(lambda: b'"=",2998,' in journal.read_bytes().rpartition(b"\n")[0])
            self.firewall.kill_controller()
            loading.join()
            self.firewall.start_controller()
        self.assertEqual(traffic.seen[2], 0)
        self.expect_forwarded(udp(C, R, 1, 2998), to="wan")
        self.pfctl("-a", "a", "-f-", stdin='pass proto udp to port 1 no state label "one"')

    def check_rules(self, listing):
        self.assertEqual(self.pfctl("-a", "*", "-sr"), listing)
        self.expect_forwarded(udp(C, R, 1, 1), to="wan")
        self.expect_dropped(udp(C, R2, 1, 1), "match")
