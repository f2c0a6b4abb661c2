import json
import re
from pathlib import Path

import pytest
from pytest import approx

from p4pf.bench import peers, profile, report, targets
from p4pf.bench.experiments import EXPERIMENTS, loads
from p4pf.bench.results import Results
from p4pf.bench.sizing import validation
from p4pf.bench.sizing.model import two_resources
from p4pf.bench.sizing.profiles import TYPES, TrafficProfile
from p4pf.bench.subjects import BMV2, ENGINE, FIREWALLS, KERNEL, SWITCHES
from p4pf.common.errors import SetupError
from p4pf.topo.switch import TARGETS

DOCS = Path(__file__).parents[2] / "docs"


def sample(case, subject, x, **figures):
    return {"experiment": "test", "case": case, "subject": subject, "x": x, "load": 1, **figures}


def verdict(results, start, firewall=ENGINE):
    rows = targets.rows(results)
    return next((each[3] for each in rows if each[0].startswith(start) and each[1] == firewall), None)


def test_targets_compare_medians_and_say_what_was_missed():
    points = {(ENGINE, 100): (90, 100, 110), (ENGINE, 10_000): (70,), (BMV2, 10_000): (9,)}
    samples = [sample("rules", *point, lossless=rate) for point, rates in points.items() for rate in rates]
    results = Results(samples=[*samples, sample("no-rules", "bmv2-bare", 0, lossless=20)])
    assert verdict(results, "10,000 rules, against our own") == "**missed**: 0.7x ±10%"
    assert verdict(results, "10,000 rules, against our own", BMV2) is None
    assert verdict(results, "10,000 rules, against bare", BMV2) == "met: 0.45x"


def test_the_kernel_switch_is_judged_by_cpu_time_and_not_by_rate():
    points = {
        "nat-flows": {KERNEL: 110, "masquerade": 100},
        "nat-stream": {KERNEL: 95, "masquerade": 100},
        "classbench": {KERNEL: 120, "nftables": 10, "nftables-set": 150},
    }
    results = Results()
    for case, figures in points.items():
        results.samples += [sample(case, name, 1, per_cpu=each, rate=1) for name, each in figures.items()]
    assert [each[1:] for each in targets.rows(results)[1:]] == [
        [KERNEL, "≥ 1.15x", "**missed**: 1.1x"],
        [KERNEL, "≥ 0.9x", "met: 0.95x"],
        [KERNEL, "≥ 10x", "met: 12x (0.8x nftables with sets)"],
    ]


def test_every_kind_of_switch_is_a_subject():
    assert set(TARGETS) <= {SWITCHES[name] for name in FIREWALLS}


def test_subjects_that_took_turns_are_compared_round_by_round():
    results = Results()
    for many, few in (90, 100), (45, 50), (95, 50), (44, 100), (54, 60):
        results.samples += [sample("rules", ENGINE, x, lossless=at) for x, at in ((100, few), (10_000, many))]
    assert verdict(results, "10,000 rules, against our own") == "met: 0.9x"


def test_a_time_must_stay_below_its_target():
    times = {ENGINE: 1.2, KERNEL: 12, "nftables": 0.3}
    results = Results(
        samples=[sample("changes", name, loads.LOAD, seconds=each) for name, each in times.items()]
    )
    assert [verdict(results, "Time to load 10,000", name) for name in (KERNEL, ENGINE)] == [
        "**missed**: 40x",
        "met: 4x",
    ]


def test_every_target_has_its_experiment():
    assert {target.experiment for target in targets.TARGETS} <= set(EXPERIMENTS)


def calibrated():
    rates = {"tcp_data": 2e5, "udp_data": 25e4, "udp_large": 2e5, "tcp_new": 8000, "udp_new": 9000}
    rates |= {"tcp_8": 4e4, "udp_8": 5e4, "tcp_40": 1e5, "udp_40": 12e4, "tcp_200": 16e4, "udp_200": 2e5}
    samples = [
        sample("fit", ENGINE, x, rate=rate, switch_us=50, controller_us=100 * ("new" in x), tester_us=2)
        for x, rate in rates.items()
    ]
    return Results({"cores": {"tester": 0, "switch": 1, "controller": 0}}, samples=samples)


def test_the_fit_gives_back_the_rates_that_it_was_made_from():
    results = calibrated()
    profile = validation.fit(results, ENGINE, with_tester=True)
    for kind in TYPES:
        predicted = two_resources(profile, TrafficProfile.of_counts({kind: 1}, 128)).packets
        assert predicted == approx(results.figure("rate", "fit", ENGINE, kind).value)
    assert two_resources(
        profile, TrafficProfile.of_counts({"tcp_new": 1, "tcp_data": 39}, 128)
    ).packets == approx(1e5)


def test_the_testers_time_counts_only_on_a_test_bed_where_it_shares_the_controllers_core():
    results = calibrated()
    assert validation.fit(results, ENGINE).costs["tcp_data"].controller_us == 0
    assert validation.fit(results, ENGINE, True).costs["tcp_data"].controller_us == approx(5 * 2 / 50)
    results.about["cores"]["controller"] = 2
    assert validation.fit(results, ENGINE, True).costs["tcp_data"].controller_us == 0


@pytest.mark.parametrize(("sessions", "expected"), [(50_000, "too few sessions"), (500_000, "met")])
def test_memory_is_judged_only_at_full_size(sessions, expected):
    results = Results(samples=[sample("memory", ENGINE, sessions, megabytes=300, sessions=sessions)])
    assert verdict(results, "Peak memory").startswith(expected)


def test_each_switch_has_its_own_yardstick_for_nat():
    rates = {(ENGINE, "new"): 60, ("masquerade", "new"): 100, (BMV2, "new"): 4, (BMV2, "established"): 10}
    results = Results(samples=[sample("nat", *point, rate=rate) for point, rate in rates.items()])
    assert verdict(results, "New NAT flows a second") == "**missed**: 0.6x"
    assert verdict(results, "New NAT flows, against established", BMV2) == "met: 0.4x"


@pytest.mark.parametrize(
    ("sessions", "expected"), [(5000, "too few sessions to judge"), (50_000, "**missed**")]
)
def test_the_slower_kill_is_judged_and_only_at_full_size(sessions, expected):
    times = {"-ss": 1.5, "-k host": 0.2, "-k network": 0.6}
    results = Results(samples=[sample("listing", ENGINE, x, cpu=times[x], sessions=sessions) for x in times])
    assert verdict(results, "CPU time of `p4pfctl -k`").startswith(f"{expected}: 0.6 s")


def test_results_of_the_first_release_still_render(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_draw", lambda *_: [])
    report.write_report(Results.read(DOCS.parent / "tests/stored/c9b7e5e/results.json"), tmp_path)
    text = (tmp_path / "report.md").read_text()
    assert "## Targets" in text and "not measured" not in text.lower()
    assert "### By stage" in text and "### ClassBench" not in text


def test_kept_results_say_so_until_they_are_measured_again(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_draw", lambda *_: [])
    earlier = Results.read(DOCS / "benchmarks/results.json")
    once, twice = Results(earlier.about), Results(earlier.about)
    once.keep("sizing", earlier)
    twice.keep("sizing", once)
    assert twice == once and {each["experiment"] for each in once.samples} == {"sizing"}
    assert "(from an earlier run;" in verdict(once, "SyFi's worst error on")
    report.write_report(once, tmp_path)
    assert "## Sizing\n\nNot measured in this run." in (tmp_path / "report.md").read_text()
    once.forget("sizing")
    assert once == Results(earlier.about)
    with pytest.raises(SetupError, match="no finished sizing"):
        twice.keep("sizing", once)


def at_speed(each, speed):
    times = {key: value / speed for key, value in each.items() if key.endswith("_us")}
    return each | times | {"rate": each["rate"] * speed, "switch_speed": speed, "controller_speed": speed}


def test_repeats_on_slowed_cores_do_not_move_the_fit():
    results = calibrated()
    before = validation.fit(results, ENGINE)
    results.samples = [at_speed(each, 0.5 if each["x"] == "tcp_data" else 1) for each in results.samples]
    assert validation.fit(results, ENGINE) == before
    blind = validation.fit(validation.without_gauge(results), ENGINE)
    assert blind.costs["tcp_data"].rate == approx(before.costs["tcp_data"].rate / 2)


def test_a_prediction_is_for_the_speed_that_the_cores_had():
    results = calibrated()
    results.samples = [at_speed(each, 1) for each in results.samples]
    mix = validation.profile_of(validation.PAPER["TP2"])
    rate = two_resources(validation.fit(results, ENGINE, with_tester=True), mix).packets
    results.samples += [at_speed(sample("check", ENGINE, "TP2", rate=rate / 1.05, flood=0), 0.5)]
    (check,) = validation.checks(results, ENGINE)
    (blind,) = validation.checks(validation.without_gauge(results), ENGINE)
    assert (check.error, blind.error) == approx((0.05, 1.1))
    assert check.measured.value == approx(rate / 2.1)


def test_held_out_runs_do_not_move_the_fit():
    results = calibrated()
    before = validation.fit(results, ENGINE)
    results.samples.append(sample("check", ENGINE, "TP1", rate=1000, flood=0))
    assert validation.fit(results, ENGINE) == before
    assert "**missed**" in verdict(results, "SyFi's worst error on")


def report_of(folder, *samples, command="bench"):
    about = dict.fromkeys(("cpu", "linux", "python", "bmv2", "iptables", "nftables"), "1")
    about |= {"cpus": 2, "virtual": False, "commands": [command]}
    report.write_report(Results(about, samples=list(samples)), folder)
    return (folder / "report.md").read_text()


def headings(text):
    return re.findall(r"^##.*", text, re.MULTILINE)


def rounds(program, *times):
    own = ({f"us in {name}": time for name, time in each.items()} for each in times)
    return [sample("controls", program, "UDP", whole_us=9, program_us=sum(us.values()), **us) for us in own]


def test_two_programs_are_compared_control_by_control_and_round_by_round(tmp_path):
    ours = rounds("built-in", *({"Route": time, "Polled": 0.01} for time in (2, 4, 3)))
    theirs = rounds("variant", *({"Route": time, "Mine": 0.5} for time in (2.25, 4.25, 3.25)))
    header, whole, _, *rows = profile.rows(Results(samples=ours + theirs))
    assert (header[0], whole[1]) == ("µs a packet, built-in → variant", "9.00 → 9.00 (+0.00 ±0.00)")
    assert rows == [["Mine", "0.00 → 0.50 (+0.50 ±0.00)"], ["Route", "3.00 → 3.25 (+0.25 ±0.00)"]]
    assert profile.rows(Results(samples=ours))[3:] == [["Route", "3.00 ±0.50"]]
    text = report_of(tmp_path, *ours, *theirs, command="bench --pipeline 'a`b'")
    assert headings(text) == ["## Where a packet's time goes", "### In each P4 control"]
    assert "(controls.png)" in text and "`` bench --pipeline 'a`b' ``" in text


def test_a_section_keeps_its_introduction_for_any_of_its_parts(tmp_path):
    text = report_of(tmp_path, sample("nat-stream", "masquerade", 1, rate=1e6, per_cpu=1e6))
    assert headings(text) == ["## Against Linux", "### One TCP stream"]
    assert "CPU time here is that of every core" in text and "10,000 UDP flows" not in text


def test_the_report_has_only_what_was_measured(tmp_path):
    text = report_of(tmp_path, sample("rules", ENGINE, 100, lossless=123_000))
    assert headings(text) == ["## Rules"]
    assert not re.search("not measured|no plot|With 10,000 rules|nftables", text, re.IGNORECASE)
    assert "| 100 | 123 |" in text and "{{" not in text
    assert (
        re.findall(r"\((\S+\.png)\)", text) == [each.name for each in tmp_path.glob("*.png")] == ["rules.png"]
    )


def test_rendering_the_published_run_gives_the_published_page(tmp_path, monkeypatch):
    published = (DOCS / "benchmarks/report.md").read_text()
    (tmp_path / "report.md").write_text(published.replace("## Targets", "## Stale"))
    monkeypatch.setattr(report, "_draw", lambda *_: list(DOCS.glob("benchmarks/*.png")))
    report.write_report(Results.read(DOCS / "benchmarks/results.json"), tmp_path)
    assert (tmp_path / "report.md").read_text() == published


def test_the_manual_names_every_experiment_and_target():
    text = (DOCS / "benchmarks.md").read_text()
    assert [name for name in EXPERIMENTS if f"`{name}`" not in text] == []
    for target in targets.TARGETS:
        goals = (target.goal(name) if name in target.limits else "" for name in FIREWALLS)
        assert f"| `{target.name}` | {target.work} | {' | '.join(goals)} |" in text


def test_the_peer_programs_are_fresh():
    stamp = json.loads((peers.GENERATED / "stamp.json").read_text())
    assert stamp["sources_sha256"] == peers.source_digest(), "run `make p4`"
