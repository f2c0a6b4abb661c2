"""Fits a firewall profile to a run's calibration samples, and checks it against the run's other traffic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from p4pf.bench import traffic
from p4pf.bench.results import Figure, Results, Sample
from p4pf.bench.sizing.model import Estimate, one_cpu, two_resources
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
_SPEEDS = ("switch_speed", "controller_speed")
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


def _slowness(results: Results, firewall: str, sample: Sample) -> tuple[float, float]:
    """How much slower than in the median calibration the switch's core ran, and the controller's."""
    switch, controller = (
        usual.value / sample[key]
        if key in sample and (usual := results.figure(key, "fit", firewall))
        else 1.0
        for key in _SPEEDS
    )
    return switch, controller


def fit(results: Results, firewall: str, with_tester: bool = False) -> FirewallProfile | None:
    """Reads only the samples of the case `fit`. The profile holds for the cores' median speeds.

    `with_tester` gives the profile of the test bed itself, where the tester may use the controller's core.
    """

    def times(sample: Sample) -> tuple[float, float, float]:
        """The busier core is taken to be saturated, so that the model gives back the measured rate."""
        rate, switch, controller = (sample[key] for key in ("rate", "switch_us", "controller_us"))
        tester = shared * sample["tester_us"]
        scale = 1e6 / rate / max(switch, controller + tester)
        first, second = (scale / each for each in _slowness(results, firewall, sample))
        return switch * first, controller * second, tester * second

    def cost(x: str) -> Cost:
        switch, controller, tester = map(median, zip(*map(times, samples[x]), strict=True))
        return Cost(1e6 / max(switch, controller + tester), switch, controller + with_tester * tester)

    def session_costs(proto: str) -> Iterator[SessionCost]:
        plain = cost(f"{proto}_data")
        controller = max(cost(f"{proto}_new").controller_us - plain.controller_us, 0)
        for packets in SESSION_LENGTHS:
            whole = cost(f"{proto}_{packets}")
            # Unless the controller is the bottleneck, its time is mostly polling, and no session's cost.
            if whole.controller_us > whole.switch_us:
                controller = packets * max(whole.controller_us - plain.controller_us, 0)
            yield SessionCost(packets, packets * max(whole.switch_us - plain.switch_us, 0), controller)

    samples = {x: results.select("fit", firewall, x) for x in (*TYPES, "udp_large", *CALIBRATIONS)}
    if not all(samples.values()):
        return None
    cores = results.about.get("cores")
    shared = cores is not None and cores["controller"] == cores["tester"]
    costs = {name: cost(name) for name in TYPES}
    sessions = {proto: list(session_costs(proto)) for proto in PROTOCOLS}
    large, small = cost("udp_large"), costs["udp_data"]
    more = large.switch_us - small.switch_us, large.controller_us - small.controller_us
    switch_per_byte, controller_per_byte = (max(each, 0.0) / (LARGE - traffic.FRAME) for each in more)
    source = {"firewall": firewall, **results.about}
    return FirewallProfile(costs, switch_per_byte, traffic.FRAME, sessions, source, controller_per_byte)


@dataclass(frozen=True)
class Check:
    """The predictions are for cores as fast as they were in the median repeat."""

    name: str
    flood: bool
    measured: Figure
    paper: float
    ours: float
    bottleneck: str
    error_noise: float = 0  # half the range of the repeats' errors

    @property
    def error(self) -> float:
        return self.ours / self.measured.value - 1

    @property
    def paper_error(self) -> float:
        return self.paper / self.measured.value - 1


def checks(results: Results, firewall: str) -> list[Check]:
    profile = fit(results, firewall, with_tester=True)
    names = (name for name in PAPER | FLOODED if results.select("check", firewall, name))
    return [_check(results, firewall, profile, name) for name in names] if profile else []


def without_gauge(results: Results) -> Results:
    """The same run, as if nobody had known how fast the cores ran."""
    samples = [{key: each[key] for key in each.keys() - _SPEEDS} for each in results.samples]
    return replace(results, samples=samples)


def _check(results: Results, firewall: str, profile: FirewallProfile, name: str) -> Check:
    samples, mix = results.select("check", firewall, name), profile_of((PAPER | FLOODED)[name])

    def share(model: Callable[..., Estimate], sample: Sample) -> float:
        """The prediction for one repeat, as a share of its measured rate."""
        slowed = profile.slowed(*_slowness(results, firewall, sample))
        return model(slowed, mix, sample["flood"]).packets / float(sample["rate"])

    measured = Figure.of([each["rate"] for each in samples])
    paper, ours = (Figure.of([share(model, each) for each in samples]) for model in (one_cpu, two_resources))
    bottleneck = two_resources(profile, mix, median(each["flood"] for each in samples)).bottleneck
    predicted = paper.value * measured.value, ours.value * measured.value
    return Check(name, name in FLOODED, measured, *predicted, bottleneck, ours.spread)
