"""`p4pf auth` as root, whose SSH_CLIENT is taken on trust. examples/ssh_login.py has a real sshd."""

import contextlib
import os
import re
import signal
from pathlib import Path

from harness import C2, C6, R6, C, FirewallTest, R, reply, udp
from harness.hosted_net import HOSTED
from p4pf.controller.control import Client
from p4pf.topo.child import Child, p4pf_command


@contextlib.contextmanager
def frozen(switch):
    """Stops the data plane, which is the child of `p4pf switch`."""
    lists = Path(f"/proc/{switch.process.pid}/task").glob("*/children")
    children = [int(pid) for each in lists for pid in each.read_text().split()]
    for pid in children:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in children:
            os.kill(pid, signal.SIGCONT)


class LoginTest(FirewallTest):
    net, separate = HOSTED, True
    rules = """table <authpf_users> persist
        block all
        pass out
        pass in proto udp to port 9
        anchor "authpf/*" from <authpf_users>"""

    def start(self, address, rules="pass in from $user_ip to any\n", mode=0o644):
        file = self.firewall.directory / "authpf.rules"
        file.write_text(rules)
        file.chmod(mode)
        command = p4pf_command("auth", "--socket", str(self.firewall.socket), "--rules", str(file))
        login = Child("p4pf auth", command, environment={"SSH_CLIENT": f"{address} 50000 22"})
        self.addCleanup(login.kill)
        return login

    def log_in(self, *arguments):
        login = self.start(*arguments)
        login.wait_ready(lambda: "Hello" in login.output)
        return login

    def granted(self):
        firewall = Client(self.firewall.socket)
        return len(firewall.anchors("authpf")), firewall.addresses("authpf_users")


class Logout(LoginTest):
    def runTest(self):
        login = self.log_in(C6)
        flow, bystander = udp(C6, R6, 4000, 1), udp(C2, R, 4000, 9)
        for packet in (flow, bystander):
            self.expect_forwarded(packet, "wan")
        self.load(self.rules)
        self.assertEqual(self.granted(), (1, [C6]))
        login.stop()
        # A process that is asked to end does so only once all is undone.
        self.assertEqual((login.process.returncode, self.granted()), (0, (0, [])))
        self.expect_dropped(flow, "match")
        self.expect_dropped(reply(flow), "match")
        self.expect_forwarded(reply(bystander), "lan")


class LatestUserOfAnAddress(LoginTest):
    def runTest(self):
        first = self.log_in(C)
        self.expect_forwarded(udp(C, R, 4000, 1), "wan")
        self.log_in(C, "pass in proto udp from $user_ip to port 2\n")
        self.assertIn("another login came from", first.wait())
        self.assertEqual(self.granted(), (1, [C]))
        self.expect_dropped(udp(C, R, 4000, 1), "match")
        self.expect_forwarded(udp(C, R, 4000, 2), "wan")


class Refusals(LoginTest):
    def runTest(self):
        for arguments, cause in (
            ((C, "pass\n", 0o666), "must belong to root"),
            ((C, "pass\npass sideways\n"), "authpf.rules:2:"),
            (("10.0.0.0/8",), "SSH_CLIENT is not an address"),
            (("198.51.100.1",), "another host"),
        ):
            login = self.start(*arguments)
            login.wait()
            self.assertEqual(login.process.returncode, 1)
            self.assertIn(cause, login.output)
        self.assertEqual(self.granted(), (0, []))


class ControllerEnds(LoginTest):
    slow = True

    def runTest(self):
        flow = udp(C, R, 4000, 1)
        login = self.log_in(C)
        self.expect_forwarded(flow, "wan")
        self.firewall.kill_controller()
        self.assertIn("logged out", login.wait())
        self.firewall.start_controller()
        self.assertEqual(self.granted(), (0, []))
        self.expect_dropped(flow, "match")

        self.log_in(C)
        self.expect_forwarded(flow, "wan")
        marker = udp(C2, R, 4000, 9)
        self.expect_forwarded(marker, "wan")
        self.firewall.controller.stop()
        self.send(flow)
        self.assertEqual(self.expect_forwarded(marker, "wan").src, C2)
        self.firewall.start_controller()
        self.assertIsNone(self.poll())


class CrashInMidLogout(LoginTest):
    slow = True

    def runTest(self):
        firewall, flow = self.firewall, udp(C, R, 4000, 1)
        login, journal = self.log_in(C), firewall.directory / "journal"
        self.expect_forwarded(flow, "wan")
        size = journal.stat().st_size
        # With the switch stopped, the logout gets as far as the journal.
        with frozen(firewall.switch):
            login.kill()
            self.wait_until(lambda: re.search(rb'\["authpf/[^"]*",null\]', journal.read_bytes()[size:]))
            firewall.kill_controller()
        firewall.start_controller()
        self.expect_dropped(flow, "match")

        self.log_in(C)
        self.expect_forwarded(flow, "wan")
        firewall.kill_controller()
        journal.unlink()
        firewall.start_controller()
        self.expect_dropped(flow, "match")


class SwitchEnds(LoginTest):
    slow = True

    def runTest(self):
        login = self.log_in(C)
        self.firewall.kill_switch()
        self.assertIn("logged out", login.wait())
        self.firewall.start_switch()
        self.wait_until(lambda: "connected again" in self.firewall.controller.output, timeout=120)
        self.assertEqual(self.granted(), (0, []))
