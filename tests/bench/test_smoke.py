"""The generator on real devices. Counts are checked, and speeds are not."""

import subprocess
import sys

import pytest
from tiers import can_isolate

from p4pf.bench import programs, rulesets, traffic
from p4pf.bench.experiments import stateful
from p4pf.bench.results import Results
from p4pf.bench.run import EFFORTS, Run
from p4pf.bench.sizing.validation import PAPER
from p4pf.bench.subjects import ENGINE
from p4pf.common.errors import SetupError
from p4pf.topo.links import run_tool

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


@needs_root
@pytest.mark.parametrize("name", ["iptables", "nftables", "nftables-set"])
@pytest.mark.parametrize("kind", [rulesets.paper_rules, rulesets.port_rules])
def test_loss_is_exactly_what_the_rules_block(run, name, kind):
    if not run.available(name):
        pytest.skip(run.results.notes[-1])
    rules, plan = kind(10), traffic.established(90, traffic.TCP)
    blocked = [
        traffic.Flow(
            int(rule.src[0]) or traffic.CLIENTS + 9,
            int(rule.dst[0]) or traffic.SERVER,
            rule.sports[0],
            rule.dports[0],
            rule.proto,
        )
        for rule in rules.rules
    ]
    with run.subject(name) as subject:
        subject.load(rules)
        both = traffic.Plan([*blocked, *plan.flows], plan.scripts)
        trial = run.play(subject, both, rate=10_000, flows=200, seconds=60, grace=0.5)
    assert (trial.sent, trial.received, trial.strays) == (200, 180, 0)
    assert 0 < trial.p50_us <= trial.p99_us <= trial.p999_us


@needs_root
@pytest.mark.parametrize("stalled", ["10.0.0.0/8", "0.0.0.0/0"])
def test_arrivals_one_way_do_not_open_the_window_for_the_other(run, stalled):
    flows = [flow._replace(script=n % 2) for n, flow in enumerate(traffic.flows(100, traffic.UDP))]
    plan = traffic.Plan(flows, [(traffic.Step(128, reply=reply),) for reply in (False, True)])
    with run.subject("kernel") as router:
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
@pytest.mark.parametrize(("name", "translated"), [("kernel", 0), ("masquerade", 50), (ENGINE, 50)])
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
    stateful.nat(run)
    assert run.results.subjects("nat") == [ENGINE, "masquerade"]
    monkeypatch.setattr(rulesets, "NFT_MASQUERADE", "")
    with pytest.raises(SetupError, match="masquerade translated only 0 of"):
        stateful.nat(run)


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
    assert Results.read(tmp_path / "results.json").subjects("unfiltered") == ["cable", "kernel", "relay"]
    assert "| relay |" in (tmp_path / "report.md").read_text()
