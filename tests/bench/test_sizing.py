import json
from dataclasses import replace

import pytest
from pytest import approx
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import ARP, Ether
from scapy.utils import wrpcap, wrpcapng

from p4pf.bench.sizing import sources, validation
from p4pf.bench.sizing.model import one_cpu, two_resources
from p4pf.bench.sizing.profiles import TYPES, Cost, FirewallProfile, SessionCost, TrafficProfile
from p4pf.cli.main import main

FIREWALL = FirewallProfile(
    {
        "tcp_new": Cost(5000, 50, 200),
        "tcp_data": Cost(250_000, 4, 0),
        "udp_new": Cost(10_000, 20, 100),
        "udp_data": Cost(500_000, 2, 0),
    },
    switch_us_per_byte=0.001,
)
WEB = '[web]\nprotocol = "tcp"\nflows = 20\npackets = 10\nsize = 500\n'
DNS = '[dns]\nprotocol = "udp"\nflows = 80\npackets = 2\nsize = 100\n'


def traffic(size=128, **counts):
    return TrafficProfile.of_counts(counts, size * sum(counts.values()))


@pytest.mark.parametrize("model", [one_cpu, two_resources])
@pytest.mark.parametrize("kind", TYPES)
def test_one_type_alone_gets_its_measured_rate(model, kind):
    assert model(FIREWALL, traffic(**{kind: 1})).packets == approx(FIREWALL.costs[kind].rate)


def test_one_cpu_adds_all_costs():
    estimate = one_cpu(FIREWALL, traffic(tcp_new=1, tcp_data=99))
    assert estimate.packets == approx(100e6 / (200 + 99 * 4))
    assert estimate.sessions == approx(estimate.packets / 100)
    assert estimate.bits == approx(estimate.packets * 1024)


def test_the_busier_resource_is_the_bottleneck():
    long, short = (two_resources(FIREWALL, traffic(tcp_new=1, tcp_data=n)) for n in (99, 9))
    assert (long.bottleneck, long.packets) == ("switch", approx(100e6 / (50 + 99 * 4)))
    assert long.utilization == {"switch": approx(1), "controller": approx(200 / 446)}
    assert (short.bottleneck, short.sessions) == ("controller", approx(5000))


def test_the_cost_of_a_session_follows_its_length(tmp_path):
    (tmp_path / "saved").write_text(
        replace(FIREWALL, sessions={"udp": [(50, 100, 100), (150, 200, 130)]}).dump()
    )
    firewall = FirewallProfile.read(tmp_path / "saved")
    for packets, extra, controller in (50, 100, 100), (100, 150, 115), (1000, 200, 130):
        estimate = two_resources(firewall, traffic(udp_new=1, udp_data=packets - 1))
        assert estimate.sessions == approx(1e6 / (2 * packets + extra))
        assert estimate.utilization["controller"] == approx(controller / (2 * packets + extra))


def test_a_short_session_among_long_ones_costs_as_much_as_they_do():
    points = [SessionCost(50, 100, 100), SessionCost(150, 200, 100)]
    firewall = replace(FIREWALL, sessions={"udp": points, "tcp": points})
    estimate = two_resources(firewall, traffic(udp_new=1, udp_data=49, tcp_new=1, tcp_data=149))
    assert estimate.sessions == approx(2e6 / (50 * 2 + 150 + 150 * 4 + 200))


def test_a_profile_may_omit_the_controllers_cost_for_each_byte(tmp_path):
    stored = json.loads(FIREWALL.dump())
    del stored["controller_us_per_byte"]
    (tmp_path / "saved").write_text(json.dumps(stored))
    assert FirewallProfile.read(tmp_path / "saved") == FIREWALL
    shared = replace(FIREWALL, controller_us_per_byte=0.005)
    assert two_resources(shared, traffic(1128, udp_data=1)).packets == approx(1e6 / 5)


def test_large_frames_cost_the_switch_more():
    assert two_resources(FIREWALL, traffic(1128, udp_data=1)).packets == approx(1e6 / 3)


def test_a_flood_takes_its_share_of_each_resource():
    data = traffic(udp_data=1)
    assert one_cpu(FIREWALL, data, 2500).packets == approx(250_000)
    assert two_resources(FIREWALL, data, 2500).packets == approx(500_000 * (1 - 2500 * 50e-6))
    drowned = two_resources(FIREWALL, data, 6000)
    assert (drowned.packets, drowned.bottleneck) == (0, "controller")


def test_the_papers_profiles():
    assert validation.profile_of(validation.PAPER["TP4"]).shares["tcp_new"] == approx(1 / 52)
    shares = validation.profile_of(validation.PAPER["TP2"]).shares
    assert shares == approx({"tcp_new": 1 / 14, "tcp_data": 9 / 14, "udp_new": 4 / 14, "udp_data": 0})
    for name, size in ("TP1", 512), ("TP2", 512), ("TP3", 1024):
        assert validation.profile_of(validation.PAPER[name][:1]).frame_bytes == approx(size, abs=2)


def profile(capsys, *arguments):
    assert main(["profile", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def write_capture(path, timed, write=wrpcap):
    frames = [Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / packet for _, packet in timed]
    for frame, (time, _) in zip(frames, timed, strict=True):
        frame.time = time
    write(str(path), frames)
    return path


OUT, BACK = IP(src="10.0.0.2", dst="192.0.2.1"), IP(src="192.0.2.1", dst="10.0.0.2")


@pytest.mark.parametrize("write", [wrpcap, wrpcapng])
def test_a_capture_is_counted_by_type(tmp_path, capsys, write):
    timed = [
        (1, OUT / TCP(flags="S")),
        (2, BACK / TCP(flags="SA")),
        (3, IPv6(src="2001:db8::1", dst="2001:db8::2") / IPv6ExtHdrDestOpt() / TCP(flags="S")),
        (4, OUT / UDP(sport=5, dport=6)),
        (5, BACK / UDP(sport=6, dport=5)),
        (6, IP(src="10.0.0.2", dst="192.0.2.1", proto=17, frag=100) / bytes(980)),
        (7, ARP(hwsrc="02:00:00:00:00:01", psrc="10.0.0.2")),
        (8, OUT / ICMP()),
        (70, OUT / UDP(sport=5, dport=6)),
    ]
    path = write_capture(tmp_path / "capture", timed, write)
    found = profile(capsys, path)
    assert found["shares"] == {"tcp_new": 2 / 8, "tcp_data": 1 / 8, "udp_new": 3 / 8, "udp_data": 2 / 8}
    assert found["frame_bytes"] == (6 * 64 + 86 + 1018) / 8
    assert (found["source"]["ignored"], found["source"]["seconds"]) == (1, 69)
    assert profile(capsys, path, "--udp-timeout", 100)["shares"]["udp_new"] == 2 / 8


def test_remembered_flows_are_bounded(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sources, "MOST_FLOWS", 3)
    path = write_capture(tmp_path / "capture", [(1, OUT / UDP(sport=n, dport=9)) for n in range(10)])
    assert profile(capsys, path)["source"]["forgotten_flows"] == 7


def test_from_a_description_to_an_estimate(tmp_path, capsys):
    description, described, firewall = (
        tmp_path / name for name in ("site.toml", "site.json", "firewall.json")
    )
    description.write_bytes(b"\xef\xbb\xbf# caf\xe9\r\n" + (WEB + DNS).encode())
    firewall.write_text(FIREWALL.dump())
    assert main(["profile", str(description), "-o", str(described)]) == 0
    assert TrafficProfile.read(described).frame_bytes == approx((200 * 500 + 160 * 100) / 360)
    assert main(["estimate", str(firewall), str(described)]) == 0
    sessions = 100e6 / (20 * 200 + 80 * 100)
    assert capsys.readouterr().out.splitlines()[1].split()[-4:] == [
        "30,000",
        "77.3",
        f"{sessions:,.0f}",
        "controller",
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "", "no application has any flows"),
        ("a.toml", "[web", "not TOML"),
        ("a.toml", WEB.replace("tcp", "sctp"), "web.protocol must be"),
        ("a.toml", WEB.replace("10", "0"), "web.packets must be a number, at least 1"),
        ("a.toml", WEB.replace("20", "nan"), "web.flows must be a number"),
        ("a.toml", WEB.replace("size", "bytes"), "web must have exactly"),
        ("a.pcap", "not a capture at all", "a.pcap"),
    ],
)
def test_a_bad_source_is_named(tmp_path, capsys, name, text, cause):
    (tmp_path / name).write_text(text)
    assert main(["profile", str(tmp_path / name)]) == 1
    error = capsys.readouterr().err
    assert cause in error and "internal" not in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "not a firewall profile"),
        (traffic(udp_data=1).dump(), "not a firewall profile"),
        (FIREWALL.dump().replace('"version": 1', '"version": 2'), "version 2"),
        (FIREWALL.dump().replace('"rate": 5000,', '"rate": 0,'), "costs.tcp_new.rate"),
        (FIREWALL.dump().replace("udp_new", "icmp"), "must have exactly"),
        (FIREWALL.dump().replace('"sessions": {}', '"sessions": {"udp": [[1, 5, 5]]}'), "sessions: packets"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, capsys, text, cause):
    (tmp_path / "firewall").write_text(text)
    (tmp_path / "traffic").write_text(traffic(udp_data=1).dump())
    assert main(["estimate", str(tmp_path / "firewall"), str(tmp_path / "traffic")]) == 1
    assert cause in capsys.readouterr().err
