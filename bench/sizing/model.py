"""The paper's model of one CPU, and ours of a switch and a controller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from p4pf.bench.sizing.profiles import NEW, PROTOCOLS, TYPES, FirewallProfile, SessionCost, TrafficProfile

_MICROSECOND = 1e-6


@dataclass(frozen=True)
class Estimate:
    """Of the profile's own traffic. A flood comes on top."""

    packets: float
    bits: float
    sessions: float
    bottleneck: str
    utilization: dict[str, float]


def _solve(traffic: TrafficProfile, load: Callable[[float], dict[str, float]]) -> Estimate:
    """The packet rate at which the first resource is fully used. `load` is linear in that rate."""
    idle, each = load(0), load(1)
    room = {name: (1 - idle[name]) / (each[name] - idle[name]) for name in idle if each[name] > idle[name]}
    packets = 0.0 if max(idle.values()) > 1 else min(room.values())
    shares = load(packets)
    sessions = packets * sum(traffic.shares[name] for name in NEW)
    bottleneck = max(shares, key=shares.__getitem__)
    return Estimate(packets, packets * traffic.frame_bytes * 8, sessions, bottleneck, shares)


def one_cpu(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """The paper's equation 2: a packet costs 1 / its type's highest rate. `flood` is SYNs a second."""
    seconds = sum(traffic.shares[name] / firewall.costs[name].rate for name in TYPES)
    return _solve(traffic, lambda rate: {"cpu": rate * seconds + flood / firewall.costs["tcp_new"].rate})


def two_resources(firewall: FirewallProfile, traffic: TrafficProfile, flood: float = 0) -> Estimate:
    """Switch and controller work side by side, so the busier one sets the rate."""
    more_bytes = max(0.0, traffic.frame_bytes - firewall.frame_bytes)
    tcp, udp = (_microseconds(firewall, traffic, proto) for proto in PROTOCOLS)
    switch = tcp[0] + udp[0] + more_bytes * firewall.switch_us_per_byte
    controller = tcp[1] + udp[1] + more_bytes * firewall.controller_us_per_byte
    syn = firewall.costs["tcp_new"]
    return _solve(
        traffic,
        lambda rate: {
            "switch": (rate * switch + flood * syn.switch_us) * _MICROSECOND,
            "controller": (rate * controller + flood * syn.controller_us) * _MICROSECOND,
        },
    )


def _microseconds(firewall: FirewallProfile, traffic: TrafficProfile, proto: str) -> tuple[float, float]:
    """One protocol's part of the mean packet, for the switch and for the controller.

    Each packet costs what an established one does, and each session adds to that. How much is measured for
    several lengths, and interpolated: a longer session passes through more phases. A rare one counts as a
    long one, because it shares its costs with fewer others.
    """
    new, data = (traffic.shares[f"{proto}_{kind}"] for kind in ("new", "data"))
    first, plain = (firewall.costs[f"{proto}_{kind}"] for kind in ("new", "data"))
    lone = SessionCost(1, first.switch_us - plain.switch_us, first.controller_us - plain.controller_us)
    points = sorted([lone, *firewall.sessions.get(proto, ())])
    length = max((new + data) / new, 1 / sum(traffic.shares[name] for name in NEW)) if new else 1
    switch = _interpolate([(each.packets, each.switch_us) for each in points], length)
    controller = _interpolate([(each.packets, each.controller_us) for each in points], length)
    share = new + data
    return share * plain.switch_us + new * switch, share * plain.controller_us + new * controller


def _interpolate(points: Sequence[tuple[float, float]], x: float) -> float:
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 <= x < x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return points[-1][1]
