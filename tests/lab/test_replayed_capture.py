"""A capture from the lab, replayed, gives the live firewall's verdicts."""

import json
import sys
from collections import Counter

import pytest
from lab_support import CURL, TARGETS, WEB_SERVER, needs_root, wait_until
from replay_support import command, line_of

from p4pf.controller.net.packet import Packet
from p4pf.replay.capture import Capture
from p4pf.topo.lab import Lab

pytestmark = needs_root

NET = """
interfaces.lan = { port = 1, addresses = ["10.0.0.1/24"] }
interfaces.wan = { port = 2, addresses = ["198.51.100.1/24"] }
interfaces.dmz = { port = 3, addresses = ["10.0.2.1/24"] }
routes = { "0.0.0.0/0" = "198.51.100.254" }
hosts.laptop = { on = "lan", addresses = ["10.0.0.2/24"] }
hosts.internet = { on = "wan", addresses = ["198.51.100.254/24"] }
hosts.web = { on = "dmz", addresses = ["10.0.2.80/24"] }
"""
RULES = """pass quick inet6 no state
match out on wan from lan:network nat-to 198.51.100.1
match in on lan scrub (random-id reassemble tcp)
block return log all
pass in on lan modulate state
pass out
pass in on wan proto tcp to 198.51.100.1 port 80 rdr-to 10.0.2.80 port 8080
pass in on wan proto tcp to 198.51.100.1 port 81 rdr-to 10.0.2.80 port 8080 synproxy state
block out log on wan proto udp
"""
INTERNET, PUBLIC = "198.51.100.254", "198.51.100.1"
DATAGRAM = "import socket, sys; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', (sys.argv[1], 9))"
VERDICT_REASONS = ("match", "state-mismatch", "state-insert", "bad-timestamp", "fragment")


def make_traffic(lab):
    lab.spawn("internet", sys.executable, WEB_SERVER, "80").wait_ready()
    lab.spawn("web", sys.executable, WEB_SERVER, "8080").wait_ready()
    for size in ("56", "3000"):
        assert lab.run("laptop", "ping", "-n", "-c", "1", "-W", "60", "-s", size, INTERNET).returncode == 0
    assert lab.run("laptop", *CURL, f"http://{INTERNET}/").stdout.strip() == PUBLIC
    assert lab.run("laptop", *CURL, "-o", "/dev/null", f"http://{INTERNET}/bytes/200000").returncode == 0
    lab.run("laptop", sys.executable, "-S", "-c", DATAGRAM, INTERNET)
    for port in (80, 81):
        assert lab.run("internet", *CURL, f"http://{PUBLIC}:{port}/").stdout.strip() == INTERNET
    assert lab.run("internet", *CURL, f"http://{PUBLIC}:22/").returncode == 7


def live_counts(lab):
    rules = json.loads(lab.firewall.pfctl("-v", "-s", "rules", "--json"))
    drops = json.loads(lab.firewall.pfctl("-s", "info", "--json"))["drops"]
    return ipv4_counts(rules, drops)


def ipv4_counts(rules, drops):
    """The first rule takes the hosts' own IPv6 chatter, which never ends."""
    packets = {line_of(rule): rule["packets"] for rule in rules[1:]}
    return packets, {reason: drops.get(reason, 0) for reason in VERDICT_REASONS}


def is_quiet(lab):
    sockets = ("ss", "-Htn", "state", "connected", "exclude", "time-wait")
    return not any(lab.run(host.name, *sockets).stdout for host in lab.network.hosts)


@pytest.fixture(scope="module", params=TARGETS)
def live(request, tmp_path_factory):
    """The folder with the files and captures, and what the firewall counted."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "pf.conf").write_text(RULES)
    (folder / "net.toml").write_text(NET)
    with Lab(folder / "pf.conf", folder / "net.toml", target=request.param, pcap=folder / "pcap") as lab:
        make_traffic(lab)
        wait_until(lambda: is_quiet(lab))
        return folder, live_counts(lab)


def replay(folder, *arguments):
    status, out, err = command("-f", folder / "pf.conf", "--net", folder / "net.toml", "--json", *arguments)
    assert status == 0, err
    return json.loads(out)


def forwarded(path, device=None):
    """What tells IPv4 packets apart, less the id that `random-id` draws."""
    with Capture(path) as capture:
        frames = [each for each in capture if each.family == 4 and each.device == device]
    return Counter(
        (packet.src, packet.dst, packet.ttl, packet.fragment_offset, packet.segment)
        for packet in (Packet(frame.data) for frame in frames)
        if packet.ttl == 63
    )


def test_the_verdicts_are_the_live_ones(live):
    folder, counts = live
    report = replay(folder, folder / "pcap", "-w", folder / "passed")
    assert ipv4_counts(report["rules"], report["reasons"]) == counts
    assert all(counts[0].values()), "some rule saw no traffic"
    flows = [flow for flow in report["flows"] if ":" not in flow["src"]]
    assert [(flow["verdict"], flow["dport"], line_of(flow["blocked_by"])) for flow in flows] == [
        *[("pass", None, None)] * 2,
        *[("pass", 80, None)] * 2,
        ("block", 9, 9),
        ("pass", 80, None),
        ("pass", 81, None),
        ("block", 22, 4),
    ]
    assert report["flow_counts"]["changed"] == 0
    for port, name in enumerate(("lan", "wan", "dmz"), 1):
        sent = forwarded(folder / f"pcap/fw-eth{port}_out.pcap")
        assert sent and forwarded(folder / "passed", name) == sent


def test_so_they_are_with_both_directions_in_one_file(live):
    """As tcpdump on each interface would have saved them."""
    folder, counts = live
    arguments = []
    for port, name in enumerate(("lan", "wan", "dmz"), 1):
        arrived, sent = ((folder / f"pcap/fw-eth{port}_{way}.pcap").read_bytes() for way in ("in", "out"))
        both = sorted([*records(arrived), *records(sent)], key=lambda each: each[0])
        (folder / name).write_bytes(arrived[:24] + b"".join(record for _, record in both))
        arguments += ["--on", name, folder / name]
    report = replay(folder, *arguments, "--fail-on", "changed")
    assert ipv4_counts(report["rules"], report["reasons"]) == counts


def records(data):
    at = 24
    while at < len(data):
        seconds, fraction, size = (int.from_bytes(data[at + n : at + n + 4], "little") for n in (0, 4, 8))
        yield (seconds, fraction), data[at : at + 16 + size]
        at += 16 + size
