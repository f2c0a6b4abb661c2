"""p4pfctl against a real switch."""

import json
import os
import re
import shlex
import socket
import time
from pathlib import Path
from unittest import mock

from harness import C2, C6, D6, NET, R2, R6, WAN, C, D, FirewallTest, R, S, V, reply, tcp, udp
from harness.frames import framed


class BlockingAHostLeavesItsStatesUntilKilled(FirewallTest):
    rules = "table <bad> persist\npass all\nblock quick from <bad>\nblock quick to <bad>"

    def runTest(self):
        from_r, to_r, unrelated = udp(R, S, 1000, 53), udp(C, R, 1001, 53), udp(C, R2, 1002, 53)
        for packet in (from_r, to_r, unrelated):
            self.expect_forwarded(reply(self.expect_forwarded(packet)))
        self.pfctl("-t", "bad", "-T", "add", R)
        self.expect_dropped(udp(R, S, 2000, 53), "match")
        self.expect_forwarded(from_r)
        self.assertEqual(
            self.firewall.pfctl("-k", R)[2], "killed 2 states from 1 sources and 0 destinations\n"
        )
        self.expect_dropped(from_r, "match")
        self.expect_forwarded(reply(to_r))
        self.pfctl("-k", "0.0.0.0/0", "-k", R)
        self.expect_dropped(reply(to_r), "match")
        self.expect_dropped(to_r, "match")
        self.assertEqual({state["dst"]["address"] for state in json.loads(self.pfctl("-ss", "--json"))}, {R2})


class DisablingRoutesWithoutRules(FirewallTest):
    def runTest(self):
        self.expect_dropped(udp(C, R), "match")
        self.pfctl("-d")
        self.expect_forwarded(udp(C, R), to="wan")
        self.assertEqual(self.pfctl("-ss"), "")
        self.pfctl("-e")
        self.expect_dropped(udp(C, R), "match")


class CountersAndLabels(FirewallTest):
    rules = """
        set loginterface lan
        block all label "denied"
        match in on lan proto udp label "seen"
        pass in on lan proto udp to port 53 label "dns-$dstport"
        pass out on wan
        """

    def runTest(self):
        self.pfctl("-F", "info")
        query = udp(C, R, 1000, 53)
        for packet in (query, query, reply(query)):
            self.expect_forwarded(packet)
        self.expect_dropped(tcp(C, R), "match")
        labels = {
            line.split()[0]: list(map(int, line.split()[1:])) for line in self.pfctl("-sl").splitlines()
        }
        size = len(query)
        self.assertEqual(labels["dns-53"], [1, 3, 3 * size, 2, 2 * size, 1, size, 1])
        self.assertEqual(labels["seen"][1:3], [3, 3 * size])
        self.assertEqual(labels["denied"][:3], [1, 1, len(tcp(C, R))])
        self.assertRegex(self.pfctl("-si"), r"Packets In\n +Passed +2 +0\n +Blocked +1 +0\n")
        self.pfctl("-z")
        self.assertEqual({rule["packets"] for rule in json.loads(self.pfctl("-sr", "--json"))}, {0})
        self.pfctl("-k", "label", "-k", "dns-53")
        self.expect_dropped(reply(query), "match")


class BytesAreThoseOfTheIpPacket(FirewallTest):
    """Not of the controller's header on a first translated packet, nor of a VLAN tag or padding."""

    rules = f"""table <t> counters {{ {R} }}
        set loginterface wan
        match out on wan
        pass in
        pass out on wan to <t> nat-to (wan)"""

    def runTest(self):
        for _ in range(2):
            for zero in (("-F", "states"), ("-F", "info"), ("-z",), ("-t", "t", "-T", "zero")):
                self.pfctl(*zero)
            tagged, short = udp(V, R, payload=bytes(24)), udp(C, R, payload=b"")
            for packet in (tagged, tagged, short):
                self.expect_forwarded(packet)
            self.send(framed(self.firewall.network, short)[1].ljust(60, b"\0"), "lan")
            self.receive("wan")
            size = 2 * len(tagged) + 2 * len(short)
            rules = json.loads(self.pfctl("-sr", "--json"))
            self.assertEqual([(each["packets"], each["bytes"]) for each in rules], [(4, size)] * 3)
            self.assertRegex(self.pfctl("-si"), rf"Bytes Out +{size} +0\n")
            (address,) = json.loads(self.pfctl("-t", "t", "-T", "show", "--json"))
            self.assertEqual(address["traffic"]["Out/Pass"], {"packets": 4, "bytes": size})


class TablesCountByAddress(FirewallTest):
    rules = f"table <t> counters {{ {R} {R2} }}\nblock all\npass out on wan to <t>\npass in on lan"

    def runTest(self):
        query = udp(C, R, 1000, 53)
        for packet in (query, query, reply(query)):
            self.expect_forwarded(packet)
        self.assertEqual(self.packets(), {R: {"Out/Pass": 2, "In/Pass": 1}, R2: {}})
        self.assertIn(
            f"\tOut/Pass:    [ Packets: 2{'':17} Bytes: {2 * len(query):<18} ]", self.pfctl("-vvsT")
        )
        self.load(self.rules)
        self.pfctl("-t", "t", "-T", "zero", R2)
        self.assertEqual(self.packets()[R], {"Out/Pass": 2, "In/Pass": 1})
        self.pfctl("-t", "t", "-T", "replace", R2, "192.0.2.1")
        self.assertEqual(self.packets(), {"192.0.2.1": {}, R2: {}})
        self.expect_forwarded(udp(C, R2))
        self.assertEqual(self.packets()[R2], {"Out/Pass": 1})
        self.pfctl("-t", "t", "-T", "zero")
        self.assertEqual(self.packets()[R2], {})

    def packets(self):
        return {
            row["address"]: {
                name: count["packets"] for name, count in row["traffic"].items() if count["packets"]
            }
            for row in json.loads(self.pfctl("-t", "t", "-T", "show", "--json"))
        }


class StatesAreListedAndKilledByIdAndKey(FirewallTest):
    rules = "block all\npass in on lan\npass out on wan inet nat-to (wan)"

    def runTest(self):
        out = self.expect_forwarded(tcp(C, R, 1000, 80), to="wan")
        self.assertEqual(
            self.pfctl("-ss").splitlines(),
            [
                f"all tcp {R}:80 <- {C}:1000       CLOSED:SYN_SENT",
                f"all tcp {WAN}:{out.sport} ({C}:1000) -> {R}:80       SYN_SENT:CLOSED",
            ],
        )
        self.expect_forwarded(udp(C, R, 1000, 53), to="wan")
        self.pfctl("-k", "id", "-k", re.search(r"id: (\w+)", self.pfctl("-vvss"))[1])
        self.assertEqual([line.split()[1] for line in self.pfctl("-ss").splitlines()], ["udp", "udp"])
        self.pfctl("-k", "key", "-k", f"udp {R}:53 <- {C}:1000")
        self.assertEqual(self.pfctl("-ss"), "")


class TheStatesOfAnUplinkAreEnded(FirewallTest):
    """wan is one uplink, and D on dmz the other. The kills come after a reload, as a monitor's do."""

    rules = f"""block
        match out on wan inet nat-to (wan) label first
        pass in on lan
        pass in on lan inet from {C2} route-to {D}
        pass in on lan inet6 route-to {D6}
        pass in on dmz inet reply-to {D}
        pass out
        pass out on wan inet to {R2} route-to {D}"""
    dialect = "modern"

    def runTest(self):
        flows = {
            "nat": (udp(C, R, 1, 53), "lan", "wan"),
            "routed": (udp(C2, R, 2, 53), "lan", "dmz"),
            "routed6": (udp(C6, R6, 3, 53), "lan", "dmz"),
            "answered": (udp(R, S, 4, 53), "dmz", "lan"),
            "late": (udp(C, R2, 5, 53), "lan", "dmz"),
            "plain": (udp(C, D, 6, 53), "lan", "dmz"),
        }
        for line, ended in (
            (f"-k gateway -k {D}", {"routed", "answered", "late"}),
            (f"-k gateway -k {D6}/64", {"routed6"}),
            ("-k gateway -k 0.0.0.0", {"nat", "plain"}),
            ("-k label -k first", {"nat", "late"}),
            (f"-k nat -k {C} -i wan -M", {"nat"}),
            (f"-k {WAN}", {"nat", "late"} if self.dialect == "classic" else set()),
            (f"-M -k {WAN}", {"nat", "late"}),
            ("-i wan -F states", {"nat"} if self.dialect == "classic" else set()),
            ("-M -i wan -F states", {"nat"}),
        ):
            self.load(self.rules, "-F", "states")
            sent = {
                name: self.expect_forwarded(packet, to, on=on) for name, (packet, on, to) in flows.items()
            }
            self.load("block", "--dialect", self.dialect)
            self.pfctl(*line.split())
            ports = {state["src"]["port"] for state in json.loads(self.pfctl("-ss", "--json"))}
            self.assertEqual(
                {name for name, flow in flows.items() if flow[0].sport not in ports}, ended, line
            )
            if "routed" in ended:
                self.expect_dropped(reply(sent["routed"]), "match", on="dmz")
            else:
                self.expect_forwarded(reply(sent["routed"]), "lan", on="dmz")


class TheStatesOfAnUplinkAreEndedAsInFreeBSD(TheStatesOfAnUplinkAreEnded):
    slow_on_bmv2 = True
    rules = f"""nat on wan inet -> (wan)
        block
        pass in on lan
        pass in on lan route-to (dmz {D}) inet from {C2}
        pass in on lan route-to (dmz {D6}) inet6
        pass in on dmz reply-to (dmz {D}) inet
        pass out
        pass out on wan label wan label first
        pass out on wan route-to (dmz {D}) inet to {R2} label first"""
    dialect = "classic"


class AnUnconfirmedLoadGoesBack(FirewallTest):
    rules = "table <bad> persist\npass\nblock from <bad>"

    def runTest(self):
        self.load("block", "--confirm", "600")
        self.expect_dropped(udp(C, R), "match")
        self.pfctl("-t", "bad", "-T", "add", C2)
        self.end_trial()
        self.expect_forwarded(udp(C, R))
        self.expect_dropped(udp(C2, R), "match")

    def end_trial(self):
        self.load("block", "--confirm", "1")
        for _ in range(600):
            if self.firewall.info()["confirm_seconds"] is None:
                return
            time.sleep(0.1)


class AlsoWhenTheControllerIsKilled(AnUnconfirmedLoadGoesBack):
    separate = fresh = True

    def end_trial(self):
        self.firewall.kill_controller()
        self.firewall.start_controller()
        self.assertIn("NOT LOADED", self.pfctl("-s", "info"))


class TheSocketIsPrivate(FirewallTest):
    def runTest(self):
        for path in (self.firewall.socket, self.firewall.directory / "journal"):
            self.assertEqual((path.stat().st_mode & 0o777, path.stat().st_uid), (0o600, os.geteuid()))


class TableCommandsOfTheCorpus(FirewallTest):
    """Each `# ...` line of a pfrN.ok names a command, and the lines after it are what pfctl printed."""

    slow = True
    net = NET + '[interfaces.lo0]\naddresses = ["127.0.0.1/8", "::1/128", "fe80::1/64"]\n'

    def runTest(self):
        if "P4PF_CORPUS" not in os.environ:
            self.skipTest("P4PF_CORPUS is not set")
        cases = sorted(Path(os.environ["P4PF_CORPUS"], "pfctl").glob("*/pfr*.ok"))
        self.assertTrue(cases)
        with mock.patch("socket.getaddrinfo", side_effect=socket.gaierror):
            for case in cases:
                for block in re.split(r"^# ", case.read_text(), flags=re.MULTILINE)[1:]:
                    self.check(case, *block.splitlines())

    def check(self, case, line, *expected):
        # The counts of the kernel's pools are printed by the test script, not by pfctl.
        expected = [each for each in expected if not each.endswith("leaked.")]
        status, printed = self.command(line.replace("DIR", str(case.parent)))
        where = f"{case.name}: {line}"
        self.assertEqual(status != 0, line.startswith("fail"), f"{where}: {printed}")
        if line.startswith("fail add"):
            self.assertIn(line.split()[-1], printed)
        elif re.match(r"pass (show|list)|kill", line):
            self.assertEqual(printed.splitlines(), expected, where)
        else:
            self.assertEqual(sorted(printed.splitlines()), sorted(expected), where)

    def command(self, line):
        if line == "create":
            return self.regress("-f-", stdin="table <regress> persist")
        if line == "kill":
            return self.regress("-FT", "-Fr")
        _, verb, rest = line.split(" ", 2)
        if verb in ("load", "rule"):
            return self.regress("-f-", stdin=rest)
        if verb == "list":
            return self.regress("-sT", *rest.split())
        if rest.startswith("-n "):
            self.addresses = rest[3:]
        stdin = self.addresses if rest == "-nf-" else ""
        return self.regress("-t", "regress", "-T", verb, *shlex.split(rest), stdin=stdin)

    def regress(self, *arguments, stdin=""):
        status, out, err = self.firewall.pfctl("-a", "regress", *arguments, stdin=stdin)
        # pfctl is silent about a table that lists an address both with and without `!`.
        return status, out + re.sub(r".*: warning: .* with and without .*\n(    .*\n)*", "", err)
