"""The log, as the real tcpdump reads it."""

import atexit
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import C6, LAN, R6, WAN, C, FirewallTest, R, S, echo, raw_udp, reply, tcp, udp
from p4pf.topo.child import p4pf_command

_folder = tempfile.TemporaryDirectory(prefix="ptf-log-")
atexit.register(_folder.cleanup)
LOG_FILE = Path(_folder.name) / "pflog"


def tcpdump(capture, *expression):
    command = ["tcpdump", "-tner", "-", *expression]
    return subprocess.run(command, input=capture, capture_output=True).stdout.decode().splitlines()


class LogTest(FirewallTest):
    def setUp(self):
        if not shutil.which("tcpdump"):
            self.skipTest("tcpdump is not installed")
        super().setUp()

    def spawn(self, command, **streams):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, **streams)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def read(self, stream):
        self.assertTrue(select.select([stream], [], [], 20)[0], "nothing more was logged")
        return os.read(stream.fileno(), 1 << 16) or self.fail("the reader has ended")

    def follow(self):
        self.reader = self.spawn(p4pf_command("log", "--socket", str(self.firewall.socket)))
        self.capture = self.read(self.reader.stdout)
        self.seen = 0

    def expect_logged(self, *starts):
        """The next records, each by the start of its line."""
        while len(lines := tcpdump(self.capture)[self.seen :]) < len(starts):
            self.capture += self.read(self.reader.stdout)
        self.seen += len(lines)
        self.assertEqual(
            [line[: len(start)] for line, start in zip(lines, starts, strict=False)], list(starts)
        )
        self.assertEqual(len(lines), len(starts), lines)


class TcpdumpShowsAndFiltersVerdicts(LogTest):
    rules = """
    block log all
    pass in log on lan
    pass out on wan
    block out log on wan proto udp to port 9
    block in on dmz
    """

    def runTest(self):
        self.follow()
        self.expect_dropped(udp("10.0.2.2", R), "match")
        self.expect_dropped(tcp(R, C), "match")
        self.expect_logged(f"rule 0/0(match): block in on wan: {R}.40000 > {C}.80: Flags [S]")
        self.expect_dropped(udp(R6, C6, dport=9), "match")
        self.expect_logged(f"rule 0/0(match): block in on wan: {R6}.40000 > {C6}.9: UDP")
        self.expect_dropped(udp("10.0.10.2", R, dport=9), "match")
        self.expect_logged("rule 0/0(match): block in on vlan10: 10.0.10.2.40000")
        # Only the packet that creates the state.
        self.expect_forwarded(reply(self.expect_forwarded(tcp(C, R))))
        self.expect_logged(f"rule 1/0(match): pass in on lan: {C}.40000 > {R}.80")
        self.expect_dropped(udp(C, R, dport=9), "match")
        self.expect_logged("rule 1/0(match): pass in on lan:", "rule 3/0(match): block out on wan:")

        lines = tcpdump(self.capture)
        self.assertEqual(tcpdump(self.capture, "action block and on wan"), [lines[0], lines[1], lines[5]])
        self.assertEqual(tcpdump(self.capture, "outbound and rulenum 3 and udp port 9"), [lines[5]])
        self.assertEqual(tcpdump(self.capture, "link[1] = 24"), [lines[1]])


class LogAllFollowsTheState(LogTest):
    rules = "block all\npass in on lan\npass out log (all) on wan"

    def runTest(self):
        self.follow()
        syn = self.expect_forwarded(tcp(C, R))
        self.expect_forwarded(reply(self.expect_forwarded(reply(syn))))
        self.expect_dropped(reply(syn, flags="R", seq=2**31), "state-mismatch")
        self.expect_logged(
            f"rule 2/0(match): pass out on wan: {C}.40000",
            f"rule 2/0(match): pass in on wan: {R}.80",
            f"rule 2/0(match): pass out on wan: {C}.40000",
            f"rule 2/10(state-mismatch): block in on wan: {R}.80",
        )


class TheSlowPathLogsEachRuleOnce(LogTest):
    rules = f"""
    pass
    pass out log on wan inet nat-to {WAN}
    match in log proto udp to port 9
    block return in log proto udp to port 10 probability 100%
    anchor "web" {{
        pass in proto tcp
        pass in log proto tcp to port 80 rdr-to {S}
    }}
    """

    def runTest(self):
        self.follow()
        self.expect_forwarded(udp(C, R, dport=8), to="wan")
        self.expect_logged(f"rule 1/0(match): pass out on wan: {C}.40000 > {R}.8")
        self.expect_forwarded(udp(C, S, dport=9), to="lan")
        self.expect_logged("rule 2/0(match): ")
        self.expect_forwarded(udp(C, R, dport=10), to="lan")
        self.expect_logged("rule 3/0(match): block in on lan:")
        self.expect_forwarded(tcp(R, WAN), to="lan")
        self.expect_logged(f"rule 4.web.1/0(match): pass in on wan: {R}.40000 > {WAN}.80")
        self.assertEqual(len(tcpdump(self.capture, "ruleset web and subrulenum 1")), 1)


class AClassicNatRuleLogsItsOwnAction(LogTest):
    rules = "nat log on wan inet from any to any -> (wan)\npass\npass out log on wan"

    def runTest(self):
        self.follow()
        self.expect_forwarded(tcp(C, R), to="wan")
        self.expect_logged("rule 0/0(match): nat out on wan:", "rule 1/0(match): pass out on wan:")


class TcpdumpListensOnPflog0(LogTest):
    rules = "pass in log on lan\nblock in log on wan\nblock in log (to pflog1) on dmz"

    def listen(self, device, *expression):
        process = self.spawn(
            ["tcpdump", "--immediate-mode", "-tlnei", device, *expression], stderr=subprocess.PIPE
        )
        while b"listening on" not in self.read(process.stderr):
            pass
        return process.stdout

    def runTest(self):
        blocks, other = self.listen("pflog0", "ether[7] = 1"), self.listen("pflog1")
        self.expect_forwarded(echo(C, LAN))
        self.expect_dropped(udp("10.0.2.2", C, dport=9), "match")
        self.expect_dropped(tcp(R, C), "match")
        line = self.read(blocks).decode()
        self.assertRegex(line, rf"^00:01:01:00:00:02 > 00:00:00:00:00:01, .* {R}.40000 > {C}.80: Flags \[S\]")
        self.assertRegex(self.read(other).decode(), r"^00:01:01:00:00:03 > 00:00:00:00:00:02, ")


class TheFileOutlastsRestartsAndCountsWhatItLoses(LogTest):
    slow = True
    rules = "block log all"
    flags = ("--log-file", str(LOG_FILE), "--log-rate", "3")
    separate = True

    def expect_ports(self, path, ports):
        self.wait_until(lambda: path.exists() and len(tcpdump(path.read_bytes())) >= len(ports))
        self.assertEqual([int(line.split()[6].split(".")[-1]) for line in tcpdump(path.read_bytes())], ports)

    def runTest(self):
        self.send(udp(R, C, 1, 9))
        self.expect_ports(LOG_FILE, [1])
        self.firewall.kill_controller()
        self.firewall.start_controller()
        self.send(udp(R, C, 2, 9))
        self.expect_ports(LOG_FILE, [1, 2])

        rotated = LOG_FILE.rename(LOG_FILE.with_suffix(".0"))
        os.kill(self.firewall.controller.process.pid, signal.SIGHUP)
        self.wait_until(LOG_FILE.exists, "a new file")
        self.send(udp(R, C, 3, 9))
        self.expect_ports(LOG_FILE, [3])
        self.expect_ports(rotated, [1, 2])

        def counts():
            net = self.firewall.info()["net"]
            return net["log-records"] - 2, net["log-lost-rate"]

        began = time.monotonic()
        for _ in range(40):
            self.send(raw_udp(R, C, 4, 9))
        self.wait_until(lambda: sum(counts()) == 40)
        written, _ = counts()
        self.assertLessEqual(written, 3 + 3 * (time.monotonic() - began))
        self.expect_ports(LOG_FILE, [3] + [4] * written)
