"""The measurements behind the sizing model, and those that it is checked against."""

from collections.abc import Mapping

from p4pf.bench import rulesets, traffic
from p4pf.bench.experiments.stateful import ACTIVE
from p4pf.bench.rulesets import SHORT_TIMEOUT
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.sizing.profiles import NEW
from p4pf.bench.sizing.validation import CALIBRATIONS, FLOODED, LARGE, PAPER, Mix, profile_of
from p4pf.bench.subjects import Firewall
from p4pf.bench.tester import Trial
from p4pf.bench.traffic import FRAME, TCP, UDP

PAPERS_FLOOD = 10_000
FLOOD_SHARE = 0.25
"""Of the highest SYN rate. The paper's flood would leave a slow switch nothing to measure."""
_ESTABLISHED = {"tcp_data": (TCP, FRAME), "udp_data": (UDP, FRAME), "udp_large": (UDP, LARGE)}


def conf(rules: int = 0) -> str:
    """Sessions last a second, but for those that the established packets belong to."""
    names = ("tcp.first", "tcp.opening", "tcp.established", "udp.first", "udp.single", "udp.multiple")
    lasting = ", ".join(f"{name} 3600" for name in names)
    return rulesets.stateful(SHORT_TIMEOUT, rules) + f"pass from 10.1.0.0/16 keep state ({lasting})\n"


def _sustain(run: Run, firewall: Firewall, mix: Mix, flood: float = 0) -> Trial:
    """With so few flows at a time that the longest ends within the warm-up, which makes the mix steady."""
    packets = run.results.select("fit", firewall.name, "tcp_data")[0]["rate"] * run.effort.warmup
    lengths = [len(script) for _, _, script in mix]
    streams = min(256, max(8, int(packets / max(lengths))))
    # Without a flood, long flows start and expire so rarely that a brief trial is steady.
    brief = min(lengths) >= 100 and not flood
    return run.sustain(firewall, traffic.mix(*mix), brief, streams=streams, flood=flood, **run.gauged)


def _lightest_first(mixes: Mapping[str, Mix]) -> list[str]:
    """A trial inherits the expiry of the last one's sessions, so it must not follow one that starts more."""
    return sorted(mixes, key=lambda name: sum(profile_of(mixes[name]).shares[kind] for kind in NEW))


def _established(run: Run, firewall: Firewall) -> None:
    run.settle(firewall)
    for x, kind in _ESTABLISHED.items():
        options = {"seconds": run.effort.sustain / 6, "grace": CONTROLLER_GRACE, **run.gauged}
        trial = run.saturate(firewall, traffic.established(ACTIVE, *kind), **options)
        run.record("fit", firewall.name, x, **costs(trial))


def _round(run: Run, firewall: Firewall, mixes: Mapping[str, Mix]) -> None:
    for proto in (TCP, UDP):
        run.open_flows(firewall, traffic.openings(ACTIVE, proto))
    # The established packets cost little to measure and weigh most, so they come both first and last.
    _established(run, firewall)
    for name in _lightest_first(mixes):
        _measure(run, firewall, name, mixes[name])
    run.settle(firewall, after=SHORT_TIMEOUT)
    _established(run, firewall)


def _measure(run: Run, firewall: Firewall, name: str, mix: Mix, flood: float = 0) -> None:
    trial, case = _sustain(run, firewall, mix, flood), "fit" if name in CALIBRATIONS else "check"
    run.record(case, firewall.name, name, **costs(trial), flood=flood, flows=trial.flows, sent=trial.sent)


def calibrate(run: Run, firewall: Firewall) -> None:
    """One round on a new firewall: each type of packet alone, large frames, and whole sessions."""
    _round(run, firewall, CALIBRATIONS)


def sizing(run: Run) -> None:
    """SyFi: the cost of each type of packet, and the paper's profiles with and without a SYN flood."""
    for name in run.firewalls:
        for _ in range(run.effort.slow_repeats):
            with run.firewall(name, conf()) as firewall:
                # Checks and calibrations are mixed, so that a change in the machine reaches both.
                _round(run, firewall, CALIBRATIONS | PAPER)
                most = run.results.select("fit", name, "tcp_new")[0]["rate"]
                for profile in _lightest_first(FLOODED):
                    _measure(run, firewall, profile, FLOODED[profile], min(PAPERS_FLOOD, FLOOD_SHARE * most))
