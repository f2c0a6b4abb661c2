"""Stopping and starting, with edited files, a full disk, or a peer that has gone."""

import json
import resource
import socket
import threading
import time

from logins import LoginTest

from harness import C2, NET, R2, WAN, C, FirewallTest, R, raw_udp, reply, tcp, udp
from harness.frames import framed
from harness.sessions import Connection
from p4pf.controller.rulesets.journal import Journal


class BansComeBackBeforeTheFirstPacket(FirewallTest):
    rules = 'table <bad> persist { 192.0.2.99 }\npass\nblock quick to <bad>\nanchor "f2b/*"\n'
    fresh = True

    def runTest(self):
        firewall = self.firewall
        self.pfctl("-t", "bad", "-T", "add", R2)
        self.pfctl("-a", "f2b/ssh", "-f-", stdin=f"block quick from {C2}")
        self.pfctl("-d")
        firewall.controller.stop()
        firewall.rules_file.write_text(self.rules + "block proto udp to port 2\n")
        self.start_under_traffic()
        self.assertIn("enables it again", firewall.controller.output)

        firewall.kill_controller()
        firewall.rules_file.write_text("pass sideways\n")
        firewall.net_file.write_text(NET + "sideways\n")
        self.start_under_traffic()
        self.assertIn("NOT LOADED", firewall.controller.output)
        self.assertIn("NOT LOADED", self.pfctl("-si"))

    def start_under_traffic(self):
        packets = [raw_udp(C, R2, 1, 1), raw_udp(C2, R, 1, 1), raw_udp(C, R, 1, 2)]
        frames = [framed(self.firewall.network, packet) for packet in packets]
        done = threading.Event()

        def send():
            deadline = time.monotonic() + 120
            while not done.wait(0.002) and time.monotonic() < deadline:
                for frame in frames:
                    self.dataplane.send(0, *frame)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            self.firewall.start_controller()
            self.wait_until(lambda: self.drops()["match"] >= len(frames), "the traffic to meet the rules")
        finally:
            done.set()
            sender.join()
        self.assertEqual(self.expect_forwarded(udp(C, R, 1, 3), "wan").dport, 3)


class WithTheDiskFull(LoginTest):
    """A limit on the size of the controller's files stands in for the disk."""

    slow = True
    rules = f"""{LoginTest.rules}
        table <bad> persist
        pass in proto tcp to port 80 keep state (max-src-conn 1, overload <bad>)
        block quick from <bad>"""

    def limit(self, size):
        resource.prlimit(self.firewall.controller.process.pid, resource.RLIMIT_FSIZE, (size, -1))

    def bans(self):
        return set(self.pfctl("-t", "bad", "-T", "show").split())

    def runTest(self):
        firewall, flow = self.firewall, udp(C, R, 4000, 1)
        login = self.log_in(C)
        self.expect_forwarded(flow, "wan")
        self.limit(0)
        login.stop()
        self.expect_dropped(flow, "match")

        status, _, warning = firewall.pfctl("-t", "bad", "-T", "add", R2)
        self.assertEqual(status, 0)
        self.assertIn("not saved", warning)
        self.assertIn("NOT SAVED", self.pfctl("-si"))
        Connection(self, C2, R)
        self.expect_forwarded(tcp(C2, R, 40001, 80, "S", seq=1))
        self.expect_forwarded(tcp(R, C2, 80, 40001, "SA", seq=1, ack=2))
        self.send(tcp(C2, R, 40001, 80, "A", seq=2, ack=2))
        self.wait_until(lambda: self.bans() == {R2, C2}, "the overload")

        firewall.kill_switch()
        firewall.start_switch()
        self.wait_until(lambda: "connected again" in firewall.controller.output, timeout=120)
        self.dataplane.flush()
        for banned in (udp(R2, C, 1, 9), udp(C2, R, 1, 9)):
            self.expect_dropped(banned, "match")

        self.limit(-1)
        self.wait_until(lambda: firewall.info()["journal"]["saved"], "the journal")
        saved = Journal(firewall.directory / "journal").read().live.config.tables["", "bad"]
        self.assertEqual(len(saved.addresses), 2)


class TheSurvivorOfAPair(LoginTest):
    """The test plays the other firewall."""

    slow = True
    OURS, PEERS = ("127.0.0.1", 9561), ("127.0.0.1", 9562)
    flags = ("--sync-listen", "{}:{}".format(*OURS), "--sync-peer", "{}:{}".format(*PEERS), "--standby")
    rules = f"{LoginTest.rules}\npass out on wan inet nat-to (wan)"
    fresh = True

    def role(self):
        return self.firewall.info()["failover"]["role"]

    def runTest(self):
        self.assertEqual(self.role(), "standby")
        with socket.create_server(self.PEERS) as peer:
            peer.settimeout(60)
            standby, _ = peer.accept()
        with standby:
            standby.sendall(b'{"version": 1, "active_for": 1}\n')
            self.wait_until(lambda: "standing by for" in self.firewall.controller.output, "the standby")
        self.wait_until(lambda: self.role() == "active", "the takeover")
        out = self.expect_forwarded(udp(C2, R, 4000, 9), "wan")
        self.assertEqual(out.src, WAN)

        self.firewall.kill_controller()
        self.firewall.start_controller()
        self.assertEqual(self.role(), "active")
        self.assertEqual(self.expect_forwarded(reply(out), "lan").dst, C2)

        # The next standby is not given the states of a login, which it would never end.
        self.log_in(C)
        self.expect_forwarded(udp(C, R, 4000, 1), "wan")
        with socket.create_connection(self.OURS, 60) as channel, channel.makefile("rb") as lines:
            copies = 0
            while "complete" not in (message := json.loads(lines.readline())):
                copies += "put" in message
        self.assertEqual(copies, 1)

        self.firewall.controller.stop()
        self.firewall.switch.stop()
        self.firewall.start(self.rules)
        self.assertEqual(self.role(), "active")
