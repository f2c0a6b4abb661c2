"""The paper's model of one CPU, and ours of a switch and a controller."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from p4pf.bench.sizing.profiles import NEW, TYPES, FirewallProfile, TrafficProfile

Rates = Mapping[str, float]
"""Packets a second, by type."""
_MICROSECOND = 1e-6


@dataclass(frozen=True)
class Estimate:
    """Of the profile's own traffic. A flood comes on top."""

    packets: float
    bits: float
    sessions: float
    bottleneck: str
    utilization: dict[str, float]


def _solve(
    traffic: TrafficProfile, flood: float, load: Callable[[float, Rates], dict[str, float]]
) -> Estimate:
    """The packet rate at which the first resource is fully used, by bisection."""

    def used(packets: float) -> dict[str, float]:
        return load(
            packets, {name: packets * traffic.shares[name] + flood * (name == "tcp_new") for name in TYPES}
        )

    low, high = 0.0, 1e13
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if max(used(middle).values()) <= 1 else (low, middle)
    shares = used(low)
    sessions = low * sum(traffic.shares[name] for name in NEW)
    return Estimate(low, low * traffic.frame_bytes * 8, sessions, max(shares, key=shares.__getitem__), shares)


def one_cpu(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """The paper's equation 2: a packet costs 1 / its type's highest rate. `flood` is SYNs a second."""
    return _solve(
        traffic,
        flood,
        lambda _, rates: {"cpu": sum(rates[name] / firewall.costs[name].rate for name in TYPES)},
    )


def two_resources(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """Switch and controller work side by side, so the busier one sets the rate."""
    copying = max(0.0, traffic.frame_bytes - firewall.frame_bytes) * firewall.switch_us_per_byte

    def load(packets: float, rates: Rates) -> dict[str, float]:
        switch = _switch_us(firewall, rates) + packets * copying
        controller = sum(rates[name] * firewall.costs[name].controller_us for name in TYPES)
        return {"switch": switch * _MICROSECOND, "controller": controller * _MICROSECOND}

    return _solve(traffic, flood, load)


def _switch_us(firewall: FirewallProfile, rates: Rates) -> float:
    """Every packet costs what an established one does, and new sessions add to that.

    They add less each as their share grows, because the switch also answers the controller's questions
    about them, and a busy controller asks later. So the addition is read off the measured mixes.
    """
    plain = {name: firewall.costs[name.replace("new", "data")].switch_us for name in TYPES}
    base = sum(rates[name] * plain[name] for name in TYPES)
    total, new = sum(rates.values()), sum(rates[name] for name in NEW)
    if not new:
        return base
    alone = sum(rates[name] * (firewall.costs[name].switch_us - plain[name]) for name in NEW) / new
    points = [(0.0, 0.0), *sorted(dict(firewall.mixes).items()), (1.0, alone)]
    share = min(new / total, 1.0)
    (x0, y0), (x1, y1) = next(pair for pair in pairwise(points) if share <= pair[1][0])
    return base + total * (y0 + (y1 - y0) * (share - x0) / (x1 - x0))
