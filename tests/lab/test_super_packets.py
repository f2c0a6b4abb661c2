"""A TCP super-packet must come out, and be counted, logged and punted, as its segments would be."""

import contextlib
import itertools
import json
import os
import signal

import pytest
from lab_support import TARGETS, needs_root, wait_until
from offload_support import Wire, cut, kernel_cuts, payload
from scapy.layers.inet import ICMP, IP, TCP, defragment
from scapy.layers.inet6 import ICMPv6PacketTooBig, IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import RawPcapReader

from p4pf.cli.pfctl.main import run as run_pfctl
from p4pf.controller.switch.punt_queue import CAPACITY
from p4pf.p4src.generated.layout import PUNT_HEADER_BYTES, Kind
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network

pytestmark = needs_root

FIREWALL, STATION, MTU = "02:00:00:00:00:01", "02:00:00:00:00:02", 1400
# Network n is 10.0.n.0/24 and fd00:n::/64. The firewall is its host 1, and a station its host 2.
LAN, WAN, TAGGED_LAN, TAGGED_WAN = 1, 2, 11, 12
NET = f"""
interfaces.lan11 = {{ parent = "lan", vlan = 11, addresses = ["10.0.11.1/24", "fd00:11::1/64"] }}
interfaces.wan12 = {{ parent = "wan", vlan = 12, addresses = ["10.0.12.1/24", "fd00:12::1/64"] }}
[interfaces.lan]
port = 1
device = "eth1"
mac = "{FIREWALL}"
addresses = ["10.0.1.1/24", "fd00:1::1/64"]
[interfaces.wan]
port = 2
device = "eth2"
mac = "{FIREWALL}"
mtu = {MTU}
addresses = ["10.0.2.1/24", "fd00:2::1/64"]
[neighbors]
""" + "".join(f'"10.0.{n}.2" = "{STATION}"\n"fd00:{n}::2" = "{STATION}"\n' for n in (1, 2, 11, 12))
PASSED, LOGGED, BLOCKED, ASKED = 80, 81, 82, 83
RULES = f"""
block all
pass in proto tcp label inward
pass in log (all) proto tcp to port {LOGGED}
block in log proto tcp to port {BLOCKED} label refused
pass in proto tcp to port {ASKED} keep state (max-src-conn 100)
pass out on wan inet nat-to 10.0.2.1 static-port
pass out on wan inet6 nat-to fd00:2::1 static-port
pass out on wan12 inet nat-to 10.0.12.1 static-port
pass out on wan12 inet6 nat-to fd00:12::1 static-port
"""
PFLOG_HEADER = 64
_ports = itertools.count(20000)
families = pytest.mark.parametrize("family", [4, 6])


class Firewall:
    def __init__(self, stack, folder, target):
        self.target, self.control, self.log = target, folder / "control", folder / "log"
        (folder / "pf.conf").write_text(RULES)
        (folder / "net.toml").write_text(NET)
        for n in (1, 2):
            add_veth(f"eth{n}", f"far{n}")
        self.lan, self.wan = (stack.enter_context(Wire(f"far{n}")) for n in (1, 2))
        arguments = ("-f", folder / "pf.conf", "--net", folder / "net.toml", "--target", target)
        arguments += ("--socket", self.control, "--journal", folder / "journal")
        arguments += ("--log-file", self.log, "--no-log-device")
        child = Child("p4pf", p4pf_command("run", *map(str, arguments)))
        stack.callback(child.stop)
        child.wait_ready()
        self.controller = child.process.pid

    def show(self, what):
        status, out, err = run_pfctl(["--socket", str(self.control), "-v", "-s", what, "--json"])
        assert status == 0, err
        return json.loads(out)

    def rule_counts(self, label):
        (rule,) = [each for each in self.show("rules") if label in each["text"]]
        return rule["packets"], rule["bytes"]

    def state_counts(self, port):
        states = [each for each in self.show("states") if each["src"]["port"] == port]
        return [(each["src_peer"]["packets"], each["src_peer"]["bytes"]) for each in states]

    def logged(self, port):
        with RawPcapReader(str(self.log)) as reader:
            packets = [record[PFLOG_HEADER:] for record, _ in reader]
        return [ip for ip in packets if (IP if ip[0] >> 4 == 4 else IPv6)(ip)[TCP].sport == port]

    def tcp_on_wan(self, count):
        return [bytes(self.wan.expect(TCP)) for _ in range(count)]


@pytest.fixture(scope="module", params=TARGETS)
def firewall(request, tmp_path_factory):
    with private_network(), contextlib.ExitStack() as stack:
        yield Firewall(stack, tmp_path_factory.mktemp("super"), request.param)


class Flow:
    """From the station on one network to a host of another."""

    def __init__(self, family, service=PASSED, inside=LAN, outside=WAN):
        self.family, self.service, self.port = family, service, next(_ports)
        self.inside, self.outside, self.server = inside, outside, (outside, 2)

    def _frame(self, network, macs, src, dst, hops=64, flags="DF"):
        link = Ether(src=macs[0], dst=macs[1])
        link = link / Dot1Q(vlan=network) if network in (TAGGED_LAN, TAGGED_WAN) else link
        if self.family == 4:
            return link / IP(
                src="10.0.{}.{}".format(*src), dst="10.0.{}.{}".format(*dst), ttl=hops, flags=flags
            )
        return link / IPv6(src="fd00:{}::{}".format(*src), dst="fd00:{}::{}".format(*dst), hlim=hops)

    def _tcp(self, size, flags, seq):
        tcp = TCP(sport=self.port, dport=self.service, flags=flags, seq=seq, ack=1, window=65535)
        tcp.options = [("Timestamp", (1, 2))]
        return tcp / payload(size)

    def sent(self, size, flags="PA", seq=1, ip_flags="DF"):
        headers = self._frame(self.inside, (STATION, FIREWALL), (self.inside, 2), self.server, 64, ip_flags)
        return headers / self._tcp(size, flags, seq)

    def translated(self, size, flags="PA", seq=1, ip_flags="DF"):
        headers = self._frame(self.outside, (FIREWALL, STATION), (self.outside, 1), self.server, 63, ip_flags)
        return headers / self._tcp(size, flags, seq)

    def open(self, firewall):
        """All but the handshake's last ACK."""
        firewall.lan.put(self.sent(0, "S", 0))
        assert firewall.wan.expect(TCP).sport == self.port
        answer = self._frame(self.outside, (STATION, FIREWALL), self.server, (self.outside, 1))
        firewall.wan.put(answer / TCP(sport=self.service, dport=self.port, flags="SA", ack=1, window=65535))
        assert firewall.lan.expect(TCP).dport == self.port
        return self


def ip_packets(frames):
    return [frame[18 if frame[12:14] == b"\x81\x00" else 14 :] for frame in frames]


def total(frames):
    return len(frames), sum(map(len, ip_packets(frames)))


def growth(before, after):
    return after[0] - before[0], after[1] - before[1]


@families
@pytest.mark.parametrize(("inside", "outside"), list(itertools.product((LAN, TAGGED_LAN), (WAN, TAGGED_WAN))))
def test_segments_are_translated_and_counted_exactly(firewall, family, inside, outside):
    flow = Flow(family, inside=inside, outside=outside).open(firewall)
    before = firewall.rule_counts("inward")
    # Its full segments just fit the MTU.
    step = MTU - total([bytes(flow.sent(0))])[1]
    expected = cut(flow.translated(20_001), step)
    with kernel_cuts("eth2"):
        firewall.lan.put(flow.sent(20_001), step)
        assert firewall.tcp_on_wan(len(expected)) == expected
    assert growth(before, firewall.rule_counts("inward")) == total(expected)
    assert firewall.state_counts(flow.port) == [total([bytes(flow.sent(0)), *expected])] * 2


@families
def test_it_leaves_whole_if_the_switch_can_carry_it(firewall, family):
    flow = Flow(family).open(firewall)
    firewall.lan.put(flow.sent(3000), 1000)
    expected = [1000] * 3 if firewall.target == "bmv2" else [3000]
    assert [len(firewall.wan.expect(TCP)[TCP].payload) for _ in expected] == expected


@families
def test_segments_one_byte_above_the_mtu_are_refused(firewall, family):
    flow = Flow(family).open(firewall)
    before = firewall.show("info")["drops"]["too-big"]
    step = MTU + 1 - total([bytes(flow.sent(0))])[1]
    firewall.lan.put(flow.sent(3 * step), step)
    for index in range(3):
        error = firewall.lan.expect(ICMP if family == 4 else ICMPv6PacketTooBig)
        assert (error.nexthopmtu if family == 4 else error.mtu) == MTU
        assert (error["TCP in ICMP"].sport, error["TCP in ICMP"].seq) == (flow.port, 1 + index * step)
    assert firewall.show("info")["drops"]["too-big"] == before + 3
    assert firewall.state_counts(flow.port) == [total([bytes(flow.sent(0))])] * 2


def test_segments_above_the_mtu_are_fragmented_if_they_may_be(firewall):
    flow = Flow(4).open(firewall)
    firewall.lan.put(flow.sent(3 * 1440, ip_flags=0), 1440)
    fragments = [firewall.wan.expect(IP) for _ in range(6)]
    assert max(each.len for each in fragments) <= MTU
    expected = ip_packets(cut(flow.translated(3 * 1440, ip_flags=0), 1440))
    assert [bytes(each[IP]) for each in defragment(fragments)] == expected


@families
@pytest.mark.parametrize("inside", [LAN, TAGGED_LAN])
def test_each_segment_of_a_blocked_one_is_logged(firewall, family, inside):
    flow, before = Flow(family, BLOCKED, inside), firewall.rule_counts("refused")
    frames = cut(flow.sent(301), 100)
    firewall.lan.put(flow.sent(301), 100)
    wait_until(lambda: len(firewall.logged(flow.port)) >= len(frames), 20)
    assert firewall.logged(flow.port) == ip_packets(frames)
    assert growth(before, firewall.rule_counts("refused")) == total(frames)


@families
def test_each_segment_of_a_passed_one_is_logged_as_it_arrived(firewall, family):
    flow = Flow(family, LOGGED, outside=TAGGED_WAN).open(firewall)
    before = wait_until(lambda: firewall.logged(flow.port), 20) and firewall.show("info")["punts"]["log"]
    with kernel_cuts("eth2"):
        firewall.lan.put(flow.sent(301), 100)
        assert firewall.tcp_on_wan(4) == cut(flow.translated(301), 100)
    wait_until(lambda: len(firewall.logged(flow.port)) >= 5, 20)
    assert firewall.logged(flow.port)[1:] == ip_packets(cut(flow.sent(301), 100))
    assert firewall.show("info")["punts"]["log"] == {**before, "sent": before["sent"] + 4}


@families
def test_one_that_the_controller_must_approve_comes_back_as_segments(firewall, family):
    flow = Flow(family, ASKED, TAGGED_LAN).open(firewall)
    before = firewall.show("info")["punts"]["handshake"]
    expected = cut(flow.translated(3001), 1000)
    firewall.lan.put(flow.sent(3001), 1000)
    assert sorted(firewall.tcp_on_wan(4)) == sorted(expected)
    assert firewall.show("info")["punts"]["handshake"]["sent"] > before["sent"]
    assert firewall.state_counts(flow.port) == [total([bytes(flow.sent(0)), *expected])] * 2


def test_each_segment_costs_punt_credit(firewall):
    marker, before = Flow(4).open(firewall), firewall.show("info")["punts"]["log"]
    flood = Flow(4, BLOCKED).sent(10_000)
    # A frozen controller grants no more.
    os.kill(firewall.controller, signal.SIGSTOP)
    try:
        for _ in range(30):
            firewall.lan.put(flood, 1000)
            firewall.lan.put(marker.sent(0))
            firewall.wan.expect(TCP)
    finally:
        os.kill(firewall.controller, signal.SIGCONT)
    after = firewall.show("info")["punts"]["log"]
    sent, refused = (after[name] - before[name] for name in ("sent", "refused"))
    cost = 1 + (len(cut(flood, 1000)[0]) + PUNT_HEADER_BYTES) // 256
    assert sent + refused == 300
    # One super-packet may overdraw the spare credit, and a modest sender's few go on the reserve.
    assert 0 < sent <= CAPACITY[Kind.LOG] // cost + 60
