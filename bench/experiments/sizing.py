"""The measurements behind the sizing model, and those that it is checked against."""

from p4pf.bench import rulesets, traffic
from p4pf.bench.experiments.stateful import ACTIVE, SHORT_TIMEOUT
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.sizing.validation import CALIBRATIONS, FLOODED, LARGE, PAPER, Mix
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
    lanes = min(256, max(8, int(packets / max(lengths))))
    # Long flows leave the controller time to spare, so there are no waves to average over.
    brief = min(lengths) >= 100 and not run.effort.thorough
    return run.sustain(firewall, traffic.mix(*mix), brief, lanes=lanes, flood=flood, **run.gauged)


def _established(run: Run, firewall: Firewall) -> None:
    run.settle(firewall)
    for x, kind in _ESTABLISHED.items():
        options = {"seconds": run.effort.sustain / 8, "grace": CONTROLLER_GRACE, **run.gauged}
        trial = run.saturate(firewall, traffic.established(ACTIVE, *kind), **options)
        run.record("fit", firewall.name, x, **costs(trial))


def calibrate(run: Run, firewall: Firewall) -> None:
    """One round on a new firewall: each type of packet alone, large frames, and whole sessions."""
    for proto in (TCP, UDP):
        run.open_flows(firewall, traffic.openings(ACTIVE, proto))
    # The established packets cost little to measure and weigh most, so they come both first and last.
    _established(run, firewall)
    for name, mix in CALIBRATIONS.items():
        run.record("fit", firewall.name, name, **costs(_sustain(run, firewall, mix)))
    run.settle(firewall, after=SHORT_TIMEOUT)
    _established(run, firewall)


def _check(run: Run, firewall: Firewall, name: str) -> None:
    most = run.results.select("fit", firewall.name, "tcp_new")[0]["rate"]
    flood = min(PAPERS_FLOOD, FLOOD_SHARE * most) if name in FLOODED else 0
    trial = _sustain(run, firewall, (PAPER | FLOODED)[name], flood)
    run.record("check", firewall.name, name, **costs(trial), flood=flood, flows=trial.flows, sent=trial.sent)


def sizing(run: Run) -> None:
    """SyFi: the cost of each type of packet, and the paper's profiles with and without a SYN flood."""
    for name in run.firewalls:
        for _ in range(run.effort.slow_repeats):
            with run.firewall(name, conf()) as firewall:
                calibrate(run, firewall)
                for profile in PAPER | FLOODED:
                    _check(run, firewall, profile)
