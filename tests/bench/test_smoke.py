"""The generator on real devices. Counts are checked, and speeds are not."""

import ctypes
import os
import platform
import random
import struct
import subprocess
import sys
from ipaddress import IPv4Address, IPv4Network

import pytest
from tiers import can_isolate

from p4pf.bench import programs, rulesets, stream, traffic, wiring
from p4pf.bench.experiments import linux, loads, stateful
from p4pf.bench.results import Results
from p4pf.bench.run import EFFORTS, Run
from p4pf.bench.sizing.validation import PAPER
from p4pf.bench.subjects import ENGINE
from p4pf.bench.wiring import Bed
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.tools import run_tool
from p4pf.topo.switch import available_targets

needs_root = pytest.mark.skipif(not can_isolate(), reason="network namespaces need root")
PATIENT = {"seconds": 60, "grace": 30}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(EFFORTS["smoke"], ["embedded"], tmp_path_factory.mktemp("bench"), Results())


@pytest.mark.parametrize("name", ["generator", "relay"])
def test_the_c_has_no_warnings(name, tmp_path, monkeypatch):
    monkeypatch.setenv("P4PF_ENGINE_WERROR", "1")
    result = subprocess.run([programs.build(name, tmp_path)], capture_output=True, text=True)
    assert result.stderr.startswith(f"{name}: usage")


def test_the_stopwatch_has_no_warnings(tmp_path, monkeypatch):
    monkeypatch.setenv("P4PF_ENGINE_WERROR", "1")
    assert programs.build("stopwatch", tmp_path, library=True).exists()


@needs_root
@pytest.mark.parametrize("name", ["iptables", "nftables", "nftables-set"])
def test_loss_is_exactly_what_the_rules_block(run, name):
    if not run.available(name):
        pytest.skip(run.results.notes[-1])
    rules, plan = rulesets.paper_rules(10), traffic.established(90, traffic.TCP)
    blocked = [
        traffic.Flow(int(rule.src[0]), int(rule.dst[0]), rule.sports[0], rule.dports[0], rule.proto)
        for rule in rules.rules
    ]
    with run.subject(name) as subject:
        subject.load(rules)
        both = traffic.Plan([*blocked, *plan.flows], plan.scripts)
        trial = run.play(subject, both, rate=10_000, flows=200, seconds=60, grace=0.5)
    assert (trial.sent, trial.received, trial.strays) == (200, 180, 0)
    assert 0 < trial.p50_us <= trial.p99_us <= trial.p999_us


def overlapping_rules():
    rng = random.Random(1)
    spans = [rulesets.ANY_PORT, (53, 53), (80, 80), (1024, 65535)]

    def network():
        return IPv4Network((0xAC100000 + rng.getrandbits(8), rng.choice((0, 27, 30, 32, 32))), strict=False)

    def rule(proto):
        return rulesets.Rule(network(), network(), proto, *rng.choices(spans, k=2 * (proto > traffic.ICMP)))

    rules = (rule(rng.choice((0, traffic.ICMP, traffic.TCP, traffic.UDP))) for _ in range(100))
    return rulesets.Rules([each for each in rules if each.src.prefixlen + each.dst.prefixlen], allows=True)


def matches(rule, flow):
    ports = zip(rule[3:], (flow.sport, flow.dport), strict=True)
    inside = IPv4Address(flow.src) in rule.src and IPv4Address(flow.dst) in rule.dst
    return (
        inside and rule.proto in (0, flow.proto) and all(low <= port <= high for (low, high), port in ports)
    )


@needs_root
@pytest.mark.parametrize("name", ["nftables", "nftables-set"])
def test_overlapping_rules_pass_just_what_they_match(run, name):
    rules = overlapping_rules()
    aimed = rulesets.aimed_at(rules)
    changes = {"src": 1 << 20, "dst": 1 << 20, "sport": 1 << 10, "dport": 1 << 10, "proto": 6 ^ 17}
    near = [
        each._replace(**{key: getattr(each, key) ^ changes[key]}) for each in aimed.flows for key in changes
    ]
    outside = [each for each in near if not any(matches(rule, each) for rule in rules.rules)]
    with run.subject(name) as subject:
        subject.load(rules)
        for flows, passed in (aimed.flows, len(aimed.flows)), (outside, 0):
            plan = traffic.Plan(flows, aimed.scripts)
            trial = run.play(subject, plan, rate=10_000, flows=len(flows), seconds=60, grace=0.3)
            assert (trial.sent, trial.received) == (len(flows), passed)


@needs_root
@pytest.mark.parametrize("name", ["masquerade", ENGINE])
def test_replies_find_their_way_back_through_nat(run, name):
    with run.subject(name, rulesets.stateful(nat=True), Bed.PLAIN) as subject:
        trial = run.play(subject, traffic.openings(50, traffic.UDP), flows=50, **PATIENT)
        assert (trial.received, trial.translated, subject.sessions()) == (150, 100, 50)


@needs_root
@pytest.mark.parametrize(("name", "offloads"), [("masquerade", "on"), ("bmv2-bare", "off")])
def test_hosts_keep_their_offloads_except_around_bmv2(run, name, offloads):
    if name == "bmv2-bare" and "bmv2" not in available_targets():
        pytest.skip("BMv2 is not installed")
    with run.subject(name, bed=Bed.HOSTS) as subject, network_of(subject.hosts[0]):
        assert f"tcp-segmentation-offload: {offloads}" in run_tool("ethtool", "-k", "eth0")


@needs_root
def test_a_stream_that_cannot_connect_is_an_error(run):
    if not run.has_tool("iperf3", "This test"):
        pytest.skip(run.results.notes[-1])
    with run.subject("router", bed=Bed.HOSTS) as router:
        with network_of(router.hosts[0]):
            run_tool("ip", "route", "delete", wiring.SIDES[2][1])
        with pytest.raises(SetupError, match=r"through router failed: .*unreachable"):
            stream.transfer(router, 1)


@needs_root
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the system call's number is x86-64's")
def test_memory_counts_each_bpf_map_once():
    size, array, bpf = 200 << 20, 2, 321
    before = wiring.memory(os.getpid())
    descriptor = ctypes.CDLL(None).syscall(bpf, 0, struct.pack("IIII", array, 4, 1024, size // 1024), 16)
    if descriptor < 0:
        pytest.skip("no BPF map can be made here")
    with open(descriptor), open(os.dup(descriptor)):
        assert wiring.memory(os.getpid()) - before == pytest.approx(size, rel=0.1)


@needs_root
@pytest.mark.slow
@pytest.mark.parametrize("target", available_targets())
def test_each_switch_is_measured_beside_linux(target, tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "OPEN_FLOWS", 200)
    run = Run(EFFORTS["smoke"], [target], tmp_path, Results())
    linux.nat_flows(run)
    linux.nat_stream(run)
    if any("skipped" in note for note in run.results.notes):
        pytest.skip(run.results.notes[-1])
    assert run.results.notes == []
    for case in "nat-flows", "nat-stream":
        measured = {each["subject"] for each in run.results.select(case) if each["per_cpu"] > 0}
        assert measured == {"masquerade", f"p4pf-{target}", *["p4pf-guard"] * (target == "kernel")}


@needs_root
@pytest.mark.parametrize("stalled", ["10.0.0.0/8", "0.0.0.0/0"])
def test_arrivals_one_way_do_not_open_the_window_for_the_other(run, stalled):
    flows = [flow._replace(script=n % 2) for n, flow in enumerate(traffic.flows(100, traffic.UDP))]
    plan = traffic.Plan(flows, [(traffic.Step(128, reply=reply),) for reply in (False, True)])
    with run.subject("router") as router:
        with router.entered():
            run_tool("ip", "route", "replace", "blackhole", stalled)
        trial = run.play(router, plan, window=10, streams=100, seconds=0.3, grace=0.4)
    assert trial.received > 0
    assert 0 < trial.sent - trial.received <= 10


@needs_root
def test_whole_conversations_pass_the_firewall_and_leave_states(run):
    with run.firewall(ENGINE, rulesets.stateful()) as firewall:
        trial = run.play(firewall, traffic.mix(*PAPER["TP4"], *PAPER["TP2"]), flows=60, **PATIENT)
        assert trial.sent == trial.received == 10 * (52 + 10 + 4)
        assert firewall.info()["states"]["current"] == 2 * 60


@needs_root
@pytest.mark.parametrize(("name", "translated"), [("router", 0), ("masquerade", 50), (ENGINE, 50)])
def test_the_generator_counts_what_left_translated(run, name, translated):
    if not run.available(name):
        pytest.skip(run.results.notes[-1])
    with run.subject(name, rulesets.stateful(nat=True)) as subject:
        trial = run.play(subject, traffic.first_packets(traffic.UDP), flows=50, **PATIENT)
    assert (trial.received, trial.translated) == (50, translated)


@needs_root
@pytest.mark.slow
def test_nat_has_both_subjects_and_fails_without_translation(run, monkeypatch):
    if not run.available("masquerade"):
        pytest.skip(run.results.notes[-1])
    linux.nat(run)
    assert run.results.subjects("nat") == ["masquerade", ENGINE]
    monkeypatch.setattr(rulesets, "NFT_MASQUERADE", "")
    with pytest.raises(SetupError, match="masquerade translated only 0 of"):
        linux.nat(run)


@needs_root
@pytest.mark.slow
def test_listing_and_endurance_record_every_point(run):
    stateful.listing(run)
    stateful.endurance(run)
    assert run.results.xs("listing", ENGINE) == ["-ss", "-k host", "-k network"]
    assert run.results.xs("endurance", ENGINE) == list(range(2000, 20_001, 2000))
    assert run.results.xs("capacity", ENGINE) == [0, 2000]


@needs_root
@pytest.mark.slow
def test_speeds_come_only_on_request(run):
    plan = traffic.established(10, traffic.UDP)
    with run.subject("cable") as cable:
        plain = run.play(cable, plan, rate=1000, seconds=0.2)
        gauged = run.play(cable, plan, rate=1000, seconds=0.5, **run.gauged)
    assert (plain.switch_speed, plain.controller_speed) == (0, 0)
    assert gauged.switch_speed > 0 < gauged.controller_speed


@needs_root
@pytest.mark.slow
def test_one_experiment_alone_writes_results_and_a_report(tmp_path):
    command = [sys.executable, "-m", "p4pf.bench", "tester", "--effort", "smoke", "--target", "embedded"]
    subprocess.run([*command, "-o", tmp_path], check=True, capture_output=True)
    assert Results.read(tmp_path / "results.json").subjects("unfiltered") == ["cable", "router", "relay"]
    assert "| relay |" in (tmp_path / "report.md").read_text()


@needs_root
@pytest.mark.slow
def test_every_change_is_measured_beside_nft(run):
    if not run.available("nftables"):
        pytest.skip("nft is not installed")
    loads.loads(run)
    for name in ("nftables", ENGINE):
        assert run.results.xs("changes", name) == [loads.LOAD, loads.EDIT, loads.INSERT, loads.REPLACE]
    assert len(run.results.xs("small-changes", ENGINE)) == 4
