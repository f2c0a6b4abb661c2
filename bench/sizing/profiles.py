"""The model's two inputs, and their JSON files: what the traffic is, and what the firewall spends on it."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from p4pf.common.errors import SetupError

VERSION = 1
TYPES = ("tcp_new", "tcp_data", "udp_new", "udp_data")
PROTOCOLS = ("tcp", "udp")
NEW = ("tcp_new", "udp_new")


class ProfileError(SetupError):
    """A profile or a description that can't be used."""


def number(value: object, what: str, least: float = 0, most: float = 1e18) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        bounds = f"at least {least:g}" if most >= 1e18 else f"from {least:g} to {most:g}"
        raise ProfileError(f"{what} must be a number, {bounds}")
    return float(value)


def _dump(kind: str, body: Mapping[str, Any]) -> str:
    return json.dumps({"kind": kind, "version": VERSION, **body}, indent=2) + "\n"


def _read(path: Path, kind: str, maker: str) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or stored.get("kind") != kind:
        raise ProfileError(f"{path}: not a {kind}; `{maker}` makes one")
    if stored.get("version") != VERSION:
        raise ProfileError(f"{path}: a {kind} of version {stored.get('version')}, where {VERSION} is needed")
    return stored


def _by_type(stored: Mapping[str, Any], key: str, path: Path) -> dict[str, Any]:
    table = stored.get(key)
    if not isinstance(table, dict) or set(table) != set(TYPES):
        raise ProfileError(f"{path}: `{key}` must have exactly {', '.join(TYPES)}")
    return table


class SessionCost(NamedTuple):
    """What a session of so many packets costs beyond as many established ones."""

    packets: float
    switch_us: float
    controller_us: float


def _sessions(given: object, where: str) -> dict[str, list[SessionCost]]:
    def costs(listed: object) -> list[SessionCost]:
        if not isinstance(listed, list) or not all(isinstance(at, list) and len(at) == 3 for at in listed):
            raise ProfileError(f"{where} must have lists of triples")
        return [
            SessionCost(
                number(packets, f"{where}: packets", 2), *(number(us, f"{where}: a time") for us in times)
            )
            for packets, *times in listed
        ]

    if not isinstance(given, dict) or not set(given) <= set(PROTOCOLS):
        raise ProfileError(f"{where} must be a table with the keys {' and '.join(PROTOCOLS)}")
    return {proto: costs(listed) for proto, listed in given.items()}


class Application(NamedTuple):
    protocol: str  # "tcp" or "udp"
    flows: float  # its weight among all flows
    packets: float  # in one flow, both ways, the first included
    size: float  # of its mean frame, in bytes


@dataclass(frozen=True)
class TrafficProfile:
    shares: Mapping[str, float]  # of all packets, by type
    frame_bytes: float
    source: Mapping[str, Any] = field(default_factory=dict)  # where it came from; the model does not read it

    @classmethod
    def of_counts(cls, counts: Mapping[str, float], size: float, **source: Any) -> "TrafficProfile":
        """`size` is that of all the packets together."""
        total = sum(counts.values())
        return cls({name: counts.get(name, 0) / total for name in TYPES}, size / total, source)

    @classmethod
    def of_applications(cls, applications: Iterable[Application]) -> "TrafficProfile":
        counts, size = dict.fromkeys(TYPES, 0.0), 0.0
        for each in applications:
            counts[f"{each.protocol}_new"] += each.flows
            counts[f"{each.protocol}_data"] += each.flows * (each.packets - 1)
            size += each.flows * each.packets * each.size
        return cls.of_counts(counts, size)

    @classmethod
    def read(cls, path: Path) -> "TrafficProfile":
        stored = _read(path, "traffic profile", "p4pf profile")
        shares = _by_type(stored, "shares", path)
        shares = {name: number(shares[name], f"{path}: shares.{name}", most=1) for name in TYPES}
        if not math.isclose(sum(shares.values()), 1, abs_tol=0.005):
            raise ProfileError(f"{path}: the shares add up to {sum(shares.values()):g}, not to 1")
        return cls(shares, number(stored.get("frame_bytes"), f"{path}: frame_bytes", 1))

    def dump(self) -> str:
        return _dump("traffic profile", asdict(self))


@dataclass(frozen=True)
class Cost:
    """Of one type of packet. `rate` is the most a second, alone: all that the paper's model needs."""

    rate: float
    switch_us: float
    controller_us: float


@dataclass(frozen=True)
class FirewallProfile:
    costs: Mapping[str, Cost]
    switch_us_per_byte: float = 0  # for what a frame has over `frame_bytes`
    frame_bytes: float = 128
    sessions: Mapping[str, Sequence[SessionCost]] = field(default_factory=dict)  # by protocol
    source: Mapping[str, Any] = field(default_factory=dict)
    controller_us_per_byte: float = 0  # next to nothing, unless a tester shares its core; a file may omit it

    @classmethod
    def read(cls, path: Path) -> "FirewallProfile":
        stored = _read(path, "firewall profile", "p4pf bench")
        least = {"rate": 1e-3, "switch_us": 1e-6, "controller_us": 0}

        def cost(name: str, given: object) -> Cost:
            fields = given if isinstance(given, dict) else {}
            return Cost(
                *(number(fields.get(key), f"{path}: costs.{name}.{key}", least[key]) for key in least)
            )

        costs = {name: cost(name, given) for name, given in _by_type(stored, "costs", path).items()}
        per_byte, size = (
            number(stored.get(key), f"{path}: {key}") for key in ("switch_us_per_byte", "frame_bytes")
        )
        sessions = _sessions(stored.get("sessions"), f"{path}: sessions")
        other = number(stored.get("controller_us_per_byte", 0), f"{path}: controller_us_per_byte")
        return cls(costs, per_byte, size, sessions, controller_us_per_byte=other)

    def slowed(self, switch: float, controller: float) -> "FirewallProfile":
        """The same firewall on cores that take so many times as long."""

        def cost(old: Cost) -> Cost:
            times = old.switch_us * switch, old.controller_us * controller
            return Cost(old.rate * max(old.switch_us, old.controller_us) / max(times), *times)

        sessions = {
            proto: [SessionCost(packets, one * switch, other * controller) for packets, one, other in points]
            for proto, points in self.sessions.items()
        }
        costs = {name: cost(old) for name, old in self.costs.items()}
        return replace(
            self,
            costs=costs,
            switch_us_per_byte=self.switch_us_per_byte * switch,
            controller_us_per_byte=self.controller_us_per_byte * controller,
            sessions=sessions,
        )

    def dump(self) -> str:
        return _dump("firewall profile", asdict(self))
