"""The ratios that p4pf is meant to reach, computed from one run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import hypot
from statistics import quantiles
from typing import Any

from p4pf.bench.experiments.stateful import LISTED, MOST_IDLE
from p4pf.bench.results import Figure, Results, digits
from p4pf.bench.sizing import validation
from p4pf.bench.subjects import BMV2, ENGINE

US = "us"
Point = tuple[str, str, Any]
"""A case, a subject, and an x. The subject US is p4pf on the switch in question."""
MOST = object()
"""As an x, the largest that was measured."""


@dataclass(frozen=True)
class Outcome:
    value: float
    spread: float
    closed_loop: float | None = None  # the same ratio, of closed-loop rates
    remark: str = ""
    sessions: float | None = None  # where the goal names their number


Rule = Callable[[Results, str], Outcome | None]


@dataclass(frozen=True)
class Target:
    name: str
    work: str
    experiment: str
    limits: dict[str, float]
    rule: Rule
    at_most: bool = False
    unit: str = "x"
    sessions: int | None = None  # that a verdict takes, if not the most idle ones

    def holds(self, outcome: Outcome, firewall: str) -> bool:
        limit = self.limits[firewall]
        return outcome.value <= limit if self.at_most else outcome.value >= limit


def _values(results: Results, key: str, point: Point, firewall: str) -> list[float]:
    case, subject, x = point
    subject = firewall if subject == US else subject
    if x is MOST:
        x = max(results.xs(case, subject), default=None)
    return results.values(key, case, subject, x)


def _quotient(tops: list[float], bottoms: list[float]) -> tuple[float, float] | None:
    """With its spread. Subjects that took turns are compared by round, as the machine's speed drifts."""
    if not tops or not any(bottoms):
        return None
    ratios = [top / bottom for top, bottom in zip(tops, bottoms, strict=False) if bottom]
    if len(tops) == len(bottoms) and len(ratios) > 1:
        low, middle, high = quantiles(ratios, method="inclusive")
        return middle, (high - low) / 2 / middle if middle else 0.0
    top, bottom = Figure.of(tops), Figure.of(bottoms)
    return (top.value / bottom.value, hypot(top.spread, bottom.spread)) if bottom.value else None


def _ratio(ours: Point, theirs: Point, key: str = "lossless") -> Rule:
    def rule(results: Results, firewall: str) -> Outcome | None:
        quotient = _quotient(*(_values(results, key, point, firewall) for point in (ours, theirs)))
        if quotient is None:
            return None
        closed = _ratio(ours, theirs, "rate")(results, firewall) if key == "lossless" else None
        sessions = max(results.xs(ours[0], firewall)) if ours[2] is MOST else None
        return Outcome(*quotient, closed.value if closed else None, sessions=sessions)

    return rule


def _many_rules_against(peer: str) -> Rule:
    def rule(results: Results, firewall: str) -> Outcome | None:
        outcome = _ratio(_MANY, ("rules", peer, 10_000))(results, firewall)
        ports = _ratio(("port-rules", US, None), ("port-rules", peer, None))(results, firewall)
        if outcome is None or ports is None:
            return outcome
        return replace(outcome, remark=f"{digits(ports.value)}x if the rules name only ports")

    return rule


def _memory(results: Results, firewall: str) -> Outcome | None:
    last = results.select("memory", firewall)[-1:]
    return Outcome(last[0]["megabytes"], 0, sessions=last[0]["sessions"]) if last else None


def _listing(*commands: str) -> Rule:
    """The CPU time of the slowest."""

    def rule(results: Results, firewall: str) -> Outcome | None:
        figures = [figure for x in commands if (figure := results.figure("cpu", "listing", firewall, x))]
        if not figures:
            return None
        sessions = min(results.values("sessions", "listing", firewall))
        return Outcome(max(figures).value, max(figures).spread, sessions=sessions)

    return rule


def _model_error(flood: bool) -> Rule:
    def rule(results: Results, firewall: str) -> Outcome | None:
        checks = [each for each in validation.checks(results, firewall) if each.flood == flood]
        if not checks:
            return None
        worst = max(checks, key=lambda each: abs(each.error))
        paper = max(abs(each.paper_error) for each in checks)
        unscaled = validation.checks(validation.without_gauge(results), firewall)
        blind = max(abs(each.error) for each in unscaled if each.flood == flood)
        noise = f"noise {worst.error_noise:.1%}" if worst.measured.repeats > 1 else "measured once"
        remark = f"{worst.name}, {noise}; {blind:.0%} without the gauge; the paper's model {paper:.0%}"
        return Outcome(abs(worst.error) * 100, 0, remark=remark)

    return rule


def _both(bmv2: float, engine: float) -> dict[str, float]:
    return {BMV2: bmv2, ENGINE: engine}


_MANY, _FLOWS = ("rules", US, 10_000), ("states", US, 20_000)
# fmt: off
TARGETS = (
    Target("rules-scale", "10,000 rules, against our own rate at 100", "rules", _both(0.5, 0.8),
           _ratio(_MANY, ("rules", US, 100))),
    Target("rules-iptables", "10,000 rules, against iptables", "rules", _both(2.5, 30),
           _many_rules_against("iptables")),
    Target("rules-ternary", "10,000 rules, against one ternary table", "rules", {BMV2: 2},
           _many_rules_against("bmv2-ternary")),
    Target("classbench", "ClassBench fw1_10k, against iptables", "classbench", _both(1.5, 15),
           _ratio(("classbench", US, None), ("classbench", "iptables", None))),
    Target("flows-bmv2", "20,000 established flows, against bare BMv2", "states", {BMV2: 0.4},
           _ratio(_FLOWS, ("states", "bmv2-bare", 20_000))),
    Target("flows-relay", "20,000 established flows, against the bare relay", "states", {ENGINE: 0.85},
           _ratio(_FLOWS, ("states", "relay", 20_000))),
    Target("flows-conntrack", "20,000 established flows, against conntrack", "states", {ENGINE: 1},
           _ratio(_FLOWS, ("states", "conntrack", 20_000))),
    Target("idle", "The most idle sessions, against none", "idle", _both(0.9, 0.9),
           _ratio(("idle", US, MOST), ("idle", US, 0))),
    Target("burst", "A burst of 20,000 new flows, against established packets", "burst", _both(0.4, 0.4),
           _ratio(("burst", US, "new"), ("burst", US, "established"))),
    Target("nat-linux", "New NAT flows, against Linux's masquerading", "nat", {ENGINE: 0.7},
           _ratio(("nat", US, "new"), ("nat", "masquerade", "new"), "rate")),
    Target("nat-established", "New NAT flows, against established packets", "nat", {BMV2: 0.3},
           _ratio(("nat", US, "new"), ("nat", US, "established"), "rate")),
    Target("list", "CPU time of `p4pfctl -ss`, with 100,000 states", "listing", _both(2, 2),
           _listing("-ss"), at_most=True, unit=" s", sessions=LISTED),
    Target("kill", "CPU time of `p4pfctl -k`, with 100,000 states", "listing", _both(0.5, 0.5),
           _listing("-k host", "-k network"), at_most=True, unit=" s", sessions=LISTED),
    Target("load", "Time to load 10,000 rules, against `nft -f`", "rules", _both(30, 30),
           _ratio(("load", US, 10_000), ("load", "nftables", 10_000), "seconds"), at_most=True),
    Target("cpu", "CPU time for an established packet, against p4pf on BMv2", "states", {ENGINE: 0.1},
           _ratio(_FLOWS, ("states", BMV2, 20_000), "switch_us"), at_most=True),
    Target("syfi", "SyFi's worst error on the paper's four profiles", "sizing", _both(6, 6),
           _model_error(flood=False), at_most=True, unit="%"),
    Target("syfi-flood", "SyFi's worst error under a SYN flood", "sizing", _both(10, 10),
           _model_error(flood=True), at_most=True, unit="%"),
    Target("memory", "Peak memory of switch and controller, with the most sessions", "idle", {ENGINE: 2000},
           _memory, at_most=True, unit=" MB"),
)
# fmt: on


def _cell(target: Target, results: Results, firewall: str) -> list[str]:
    if firewall not in target.limits:
        return ["", ""]
    goal = f"{'≤' if target.at_most else '≥'} {target.limits[firewall]:g}{target.unit}"
    outcome = target.rule(results, firewall)
    if outcome is None:
        return [goal, "not measured"]
    text = f"{digits(outcome.value)}{target.unit}" + (f" ±{outcome.spread:.0%}" if outcome.spread else "")
    closed = f"closed loop {digits(outcome.closed_loop)}x" if outcome.closed_loop else ""
    sessions = "" if outcome.sessions is None else f"{outcome.sessions:,.0f} sessions"
    aside = "; ".join(filter(None, (closed, sessions, outcome.remark)))
    verdict = "met" if target.holds(outcome, firewall) else "**missed**"
    if outcome.sessions is not None and outcome.sessions < (target.sessions or MOST_IDLE[firewall]):
        verdict = "too few sessions to judge"
    return [goal, f"{verdict}: {text}" + (f" ({aside})" if aside else "")]


def rows(results: Results, measured_only: bool = False) -> list[list[str]]:
    return [["Work", "Goal on BMv2", "Measured", "Goal on the engine", "Measured"]] + [
        [target.work, *_cell(target, results, BMV2), *_cell(target, results, ENGINE)]
        for target in TARGETS
        if not measured_only or any(target.rule(results, firewall) for firewall in target.limits)
    ]
