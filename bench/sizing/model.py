"""The paper's model of one CPU, and ours of a switch and a controller."""

from dataclasses import dataclass

from p4pf.bench.sizing.profiles import NEW, TYPES, FirewallProfile, TrafficProfile

_MICROSECONDS = 1e6


@dataclass(frozen=True)
class Estimate:
    """Of the profile's own traffic. A flood comes on top."""

    packets: float
    bits: float
    sessions: float
    bottleneck: str
    utilization: dict[str, float]


def _estimate(traffic: TrafficProfile, demands: dict[str, tuple[float, float]]) -> Estimate:
    """A demand is a resource's seconds for each packet, and the share of it that the flood takes."""
    limits = {
        name: 0.0 if taken >= 1 else (1 - taken) / each if each else float("inf")
        for name, (each, taken) in demands.items()
    }
    bottleneck = min(limits, key=lambda name: (limits[name], -demands[name][1]))
    packets = limits[bottleneck]
    sessions = packets * sum(traffic.shares[name] for name in NEW)
    used = {name: min(1.0, packets * each + taken) for name, (each, taken) in demands.items()}
    return Estimate(packets, packets * traffic.frame_bytes * 8, sessions, bottleneck, used)


def one_cpu(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """The paper's equation 2: a packet costs the inverse of its type's highest rate. `flood` is SYNs a second."""
    each = sum(traffic.shares[name] / firewall.costs[name].rate for name in TYPES)
    return _estimate(traffic, {"cpu": (each, flood / firewall.costs["tcp_new"].rate)})


def two_resources(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """Switch and controller work side by side, so the busier one sets the rate.

    A new session costs the switch less once the controller is saturated, because the controller then puts
    off reading new sessions. The cost is taken between its two measured values, by the controller's load.
    """
    estimate = _at_load(firewall, traffic, flood, 0.0)
    load = 0.0
    for _ in range(50):
        load = (load + estimate.utilization["controller"]) / 2
        estimate = _at_load(firewall, traffic, flood, load)
    return estimate


def _at_load(firewall: FirewallProfile, traffic: TrafficProfile, flood: float, load: float) -> Estimate:
    costs = firewall.costs
    switch = {name: costs[name].mixed_switch_us * (1 - load) + costs[name].switch_us * load for name in TYPES}
    each = sum(traffic.shares[name] * switch[name] for name in TYPES)
    each += max(0.0, traffic.frame_bytes - firewall.frame_bytes) * firewall.switch_us_per_byte
    controller = sum(traffic.shares[name] * costs[name].controller_us for name in TYPES)
    return _estimate(
        traffic,
        {
            "switch": (each / _MICROSECONDS, flood * switch["tcp_new"] / _MICROSECONDS),
            "controller": (
                controller / _MICROSECONDS,
                flood * costs["tcp_new"].controller_us / _MICROSECONDS,
            ),
        },
    )
