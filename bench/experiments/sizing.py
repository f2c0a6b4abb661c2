"""The measurements behind the sizing model, and those that it is checked against."""

from p4pf.bench import rulesets, traffic
from p4pf.bench.experiments.stateful import ACTIVE, SHORT_TIMEOUT
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.sizing.validation import FLOODED, LARGE, MIXED_PACKETS, PAPER
from p4pf.bench.subjects import Firewall
from p4pf.bench.traffic import TCP, UDP

PAPERS_FLOOD = 10_000
FLOOD_SHARE = 0.25
"""Of the highest SYN rate. The paper's flood would leave a slow switch nothing to measure."""
_ESTABLISHED_PORT = "pass proto { tcp udp } from 10.1.0.0/16 keep state "


def conf(rules: int = 0) -> str:
    """Sessions last a second, but for those that the established packets belong to."""
    lasting = "tcp.first 3600, tcp.opening 3600, tcp.established 3600, udp.first 3600, udp.single 3600, udp.multiple 3600"
    return rulesets.stateful(SHORT_TIMEOUT, rules) + f"{_ESTABLISHED_PORT}({lasting})\n"


def calibrate(run: Run, firewall: Firewall) -> None:
    """One round: each type of packet alone, large frames, and new sessions among other packets."""
    for proto in (TCP, UDP):
        run.open_flows(firewall, traffic.openings(ACTIVE, proto))
    for x, proto, size in (
        ("tcp_data", TCP, traffic.FRAME),
        ("udp_data", UDP, traffic.FRAME),
        ("udp_large", UDP, LARGE),
    ):
        run.settle(firewall)
        plan = traffic.established(ACTIVE, proto, size)
        trial = run.saturate(firewall, plan, seconds=run.effort.sustain / 2, grace=CONTROLLER_GRACE)
        run.record("fit", firewall.name, x, **costs(trial))
    for name, proto, script in ("tcp", TCP, traffic.tcp_flow), ("udp", UDP, traffic.udp_flow):
        for kind, packets in ("mixed", MIXED_PACKETS), ("new", 1):
            trial = run.sustain(firewall, traffic.mix((1, proto, script(packets, traffic.FRAME))))
            run.record("fit", firewall.name, f"{name}_{kind}", **costs(trial))


def _check(run: Run, firewall: Firewall) -> None:
    most = run.results.select("fit", firewall.name, "tcp_new")[0]["rate"]
    for name, mix in (PAPER | FLOODED).items():
        flood = min(PAPERS_FLOOD, FLOOD_SHARE * most) if name in FLOODED else 0
        trial = run.sustain(firewall, traffic.mix(*mix), flood=flood)
        run.record(
            "check", firewall.name, name, **costs(trial), flood=flood, flows=trial.flows, sent=trial.sent
        )


def sizing(run: Run) -> None:
    """SyFi: the cost of each type of packet, then the paper's profiles with and without a SYN flood."""
    for name in run.firewalls:
        for _ in range(run.effort.repeats):
            with run.firewall(name, conf()) as firewall:
                calibrate(run, firewall)
                _check(run, firewall)
