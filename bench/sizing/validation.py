"""Fits a firewall profile to a run's calibration samples, and checks it against the run's other traffic."""

from dataclasses import dataclass

from p4pf.bench import traffic
from p4pf.bench.results import Figure, Results
from p4pf.bench.sizing.model import one_cpu, two_resources
from p4pf.bench.sizing.profiles import Application, Cost, FirewallProfile, TrafficProfile
from p4pf.bench.traffic import TCP, UDP, Script, http_flow, tcp_flow, udp_flow

Mix = tuple[tuple[int, int, Script], ...]
LARGE = 1518
MIXED_LENGTHS = (150, 24, 5)
"""Packets in a flow, in the calibrations that find what new sessions cost among other packets."""

PAPER: dict[str, Mix] = {
    "TP1": ((1, TCP, tcp_flow(1000, 626)), (4, UDP, udp_flow(100, 64))),
    "TP2": ((1, TCP, tcp_flow(10, 815)), (4, UDP, udp_flow(1, 64))),
    "TP3": ((1, TCP, tcp_flow(1000, 1268)), (4, UDP, udp_flow(100, 512))),
    "TP4": ((1, TCP, http_flow(22, LARGE)),),
}
"""Data segments are as large as makes the mean TCP frame the paper's 512 or 1,024 bytes."""
FLOODED: dict[str, Mix] = {
    "UDP 1518": ((1, UDP, udp_flow(100, LARGE)),),
    "HTTP 32K": PAPER["TP4"],
    "HTTP 512": ((1, TCP, http_flow(1, 512 + traffic.BARE_SEGMENT)),),
}


def mixed(packets: int) -> Mix:
    return (1, TCP, tcp_flow(packets, traffic.FRAME)), (1, UDP, udp_flow(packets, traffic.FRAME))


def profile_of(mix: Mix) -> TrafficProfile:
    return TrafficProfile.of_applications(
        Application("tcp" if proto == TCP else "udp", weight, len(script), _mean_size(script))
        for weight, proto, script in mix
    )


def _mean_size(script: Script) -> float:
    return sum(step.size for step in script) / len(script)


def fit(results: Results, firewall: str) -> FirewallProfile | None:
    """Reads only the samples of the case `fit`."""

    def median(key: str, x: str) -> float:
        figure = results.figure(key, "fit", firewall, x)
        if figure is None:
            raise LookupError(x)
        return figure.value

    costs = {}
    try:
        for proto in ("tcp", "udp"):
            data, new = median("rate", f"{proto}_data"), median("rate", f"{proto}_new")
            costs[f"{proto}_data"] = Cost(data, 1e6 / data, 0.0)
            # The busier one is taken to be saturated, so that the model gives back the measured rate.
            switch, controller = (median(key, f"{proto}_new") for key in ("switch_us", "controller_us"))
            scale = 1e6 / new / max(switch, controller)
            costs[f"{proto}_new"] = Cost(new, switch * scale, controller * scale)
        plain = (costs["tcp_data"].switch_us + costs["udp_data"].switch_us) / 2
        mixes = [(1 / n, max(1e6 / median("rate", f"mixed_{n}") - plain, 0.0)) for n in MIXED_LENGTHS]
        per_byte = (1e6 / median("rate", "udp_large") - costs["udp_data"].switch_us) / (LARGE - traffic.FRAME)
    except LookupError:
        return None
    source = {"firewall": firewall, **results.about}
    return FirewallProfile(costs, max(per_byte, 0.0), traffic.FRAME, mixes, source)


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
    profile, found = fit(results, firewall), []
    for name, mix in (PAPER | FLOODED).items():
        measured, flood = (results.figure(key, "check", firewall, name) for key in ("rate", "flood"))
        if profile and measured and flood:
            paper, ours = (model(profile, profile_of(mix), flood.value) for model in (one_cpu, two_resources))
            found.append(Check(name, name in FLOODED, measured, paper.packets, ours.packets, ours.bottleneck))
    return found
