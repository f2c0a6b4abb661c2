"""Fits a firewall profile to a run's calibration samples, and checks it against the run's other traffic."""

from collections.abc import Iterator
from dataclasses import dataclass

from p4pf.bench import traffic
from p4pf.bench.results import Figure, Results, Sample
from p4pf.bench.sizing.model import one_cpu, two_resources
from p4pf.bench.sizing.profiles import (
    PROTOCOLS,
    TYPES,
    Application,
    Cost,
    FirewallProfile,
    SessionCost,
    TrafficProfile,
)
from p4pf.bench.traffic import TCP, UDP, Script, http_flow, tcp_flow, udp_flow

Mix = tuple[tuple[int, int, Script], ...]
LARGE = 1518
SESSION_LENGTHS = (8, 40, 200)
"""Packets in a flow, in the calibrations that find what a whole session costs."""

PAPER: dict[str, Mix] = {
    "TP1": ((1, TCP, tcp_flow(1000, 629)), (4, UDP, udp_flow(100, 64))),
    "TP2": ((1, TCP, tcp_flow(10, 1193)), (4, UDP, udp_flow(1, 64))),
    "TP3": ((1, TCP, tcp_flow(1000, 1273)), (4, UDP, udp_flow(100, 512))),
    "TP4": ((1, TCP, http_flow(22, LARGE)),),
}
"""Data segments are as large as makes the mean TCP frame the paper's 512 or 1,024 bytes."""
FLOODED: dict[str, Mix] = {
    "UDP 1518": ((1, UDP, udp_flow(100, LARGE)),),
    "HTTP 32K": PAPER["TP4"],
    "HTTP 512": ((1, TCP, http_flow(1, 512 + traffic.BARE_SEGMENT)),),
}


CALIBRATIONS: dict[str, Mix] = {
    f"{name}_{'new' if packets == 1 else packets}": ((1, proto, script(packets, traffic.FRAME)),)
    for packets in (1, *SESSION_LENGTHS)
    for name, proto, script in (("tcp", TCP, tcp_flow), ("udp", UDP, udp_flow))
}


def profile_of(mix: Mix) -> TrafficProfile:
    return TrafficProfile.of_applications(
        Application("tcp" if proto == TCP else "udp", weight, len(script), _mean_size(script))
        for weight, proto, script in mix
    )


def _mean_size(script: Script) -> float:
    return sum(step.size for step in script) / len(script)


def _undisturbed(results: Results, case: str, firewall: str, x: str) -> Sample:
    """The repeat at the upper quartile of rate: other work on a machine only ever slows a trial down."""
    fastest_first = sorted(results.select(case, firewall, x), key=lambda each: -each["rate"])
    return fastest_first[(len(fastest_first) - 1) // 4]


def fit(results: Results, firewall: str, with_tester: bool = False) -> FirewallProfile | None:
    """Reads only the samples of the case `fit`.

    `with_tester` gives the profile of the test bed itself, where the tester may use the controller's core.
    """

    def cost(x: str) -> Cost:
        """The busier core is taken to be saturated, so that the model gives back the measured rate."""
        sample = _undisturbed(results, "fit", firewall, x)
        rate, switch, controller = (sample[key] for key in ("rate", "switch_us", "controller_us"))
        tester = shared * sample["tester_us"]
        scale = 1e6 / rate / max(switch, controller + tester)
        return Cost(rate, switch * scale, (controller + with_tester * tester) * scale)

    def session_costs(proto: str) -> Iterator[SessionCost]:
        plain = cost(f"{proto}_data")
        controller = max(cost(f"{proto}_new").controller_us - plain.controller_us, 0)
        for packets in SESSION_LENGTHS:
            whole = cost(f"{proto}_{packets}")
            # With time to spare, the controller hears of phases that it would otherwise skip.
            if whole.controller_us > whole.switch_us:
                controller = packets * max(whole.controller_us - plain.controller_us, 0)
            yield SessionCost(packets, packets * max(whole.switch_us - plain.switch_us, 0), controller)

    cores = results.about.get("cores")
    shared = cores is not None and cores["controller"] == cores["tester"]
    try:
        costs = {name: cost(name) for name in TYPES}
        sessions = {proto: list(session_costs(proto)) for proto in PROTOCOLS}
        per_byte = (cost("udp_large").switch_us - costs["udp_data"].switch_us) / (LARGE - traffic.FRAME)
    except LookupError:
        return None
    source = {"firewall": firewall, **results.about}
    return FirewallProfile(costs, max(per_byte, 0.0), traffic.FRAME, sessions, source)


@dataclass(frozen=True)
class Check:
    name: str
    flood: bool
    measured: Figure
    paper: float
    ours: float
    bottleneck: str

    @property
    def error(self) -> float:
        return self.ours / self.measured.value - 1

    @property
    def paper_error(self) -> float:
        return self.paper / self.measured.value - 1


def checks(results: Results, firewall: str) -> list[Check]:
    profile, found = fit(results, firewall, with_tester=True), []
    for name, mix in (PAPER | FLOODED).items():
        if profile and (rates := results.figure("rate", "check", firewall, name)):
            sample = _undisturbed(results, "check", firewall, name)
            measured, flood = rates._replace(value=sample["rate"]), sample["flood"]
            paper, ours = (model(profile, profile_of(mix), flood) for model in (one_cpu, two_resources))
            found.append(Check(name, name in FLOODED, measured, paper.packets, ours.packets, ours.bottleneck))
    return found
