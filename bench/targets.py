"""The ratios that p4pf is meant to reach, computed from one run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import hypot
from statistics import quantiles
from typing import Any

from p4pf.bench.experiments import loads
from p4pf.bench.experiments.stateful import LISTED, MOST_IDLE
from p4pf.bench.results import Figure, Results, digits
from p4pf.bench.sizing import validation
from p4pf.bench.subjects import BMV2, ENGINE, FIREWALLS, KERNEL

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

    def goal(self, firewall: str) -> str:
        return f"{'≤' if self.at_most else '≥'} {self.limits[firewall]:g}{self.unit}"

    def holds(self, outcome: Outcome, firewall: str) -> bool:
        limit = self.limits[firewall]
        return outcome.value <= limit if self.at_most else outcome.value >= limit


def _values(results: Results, key: str, point: Point, firewall: str) -> list[float]:
    case, subject, x = point
    subject = firewall if subject == US else subject
    if x is MOST:
        x = max(results.xs(case, subject), default=None)
    return results.values(key, case, subject, x)


def quotient(tops: list[float], bottoms: list[float]) -> tuple[float, float] | None:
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
        found = quotient(*(_values(results, key, point, firewall) for point in (ours, theirs)))
        if found is None:
            return None
        closed = _ratio(ours, theirs, "rate")(results, firewall) if key == "lossless" else None
        sessions = max(results.xs(ours[0], firewall)) if ours[2] is MOST else None
        return Outcome(*found, closed.value if closed else None, sessions=sessions)

    return rule


def _per_cpu(case: str, peer: str) -> Rule:
    return _ratio((case, US, None), (case, peer, None), "per_cpu")


def _classbench(results: Results, firewall: str) -> Outcome | None:
    linear, sets = (_per_cpu("classbench", peer)(results, firewall) for peer in ("nftables", "nftables-set"))
    return replace(linear, remark=f"{digits(sets.value)}x nftables with sets") if linear and sets else linear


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


def _all(limit: float) -> dict[str, float]:
    return dict.fromkeys(FIREWALLS, limit)


def _fast(limit: float) -> dict[str, float]:
    return {KERNEL: limit, ENGINE: limit}


def _against_nft(change: str) -> Rule:
    return _ratio(("changes", US, change), ("changes", "nftables", change), "seconds")


def _milliseconds(change: str) -> Rule:
    def rule(results: Results, firewall: str) -> Outcome | None:
        figure = results.figure("seconds", "small-changes", firewall, change)
        return figure and Outcome(figure.value * 1000, figure.spread)

    return rule


_MANY, _FLOWS = ("rules", US, 10_000), ("states", US, 20_000)
_ANCHORS = ("small-changes", US, loads.MANY_ANCHOR), ("small-changes", US, loads.FEW_ANCHOR)
# fmt: off
TARGETS = (
    Target("nat-flows", "Packets for each CPU second with 10,000 NAT flows, against Linux", "nat-flows",
           {KERNEL: 1.15}, _per_cpu("nat-flows", "masquerade")),
    Target("nat-stream", "Bytes for each CPU second of a TCP stream through NAT, against Linux",
           "nat-stream", {KERNEL: 0.9, ENGINE: 0.5}, _per_cpu("nat-stream", "masquerade")),
    Target("nat-linux", "New NAT flows a second, against Linux", "nat", {KERNEL: 1, ENGINE: 0.7},
           _ratio(("nat", US, "new"), ("nat", "masquerade", "new"), "rate")),
    Target("classbench", "ClassBench packets for each CPU second, against linear nftables", "classbench",
           {KERNEL: 10}, _classbench),
    Target("classbench-bmv2", "ClassBench packets for each CPU second, against bare BMv2", "classbench",
           {BMV2: 0.4}, _per_cpu("classbench", "bmv2-bare")),
    Target("rules-bmv2", "10,000 rules, against bare BMv2", "rules", {BMV2: 0.4},
           _ratio(_MANY, ("no-rules", "bmv2-bare", 0))),
    Target("flows-bmv2", "20,000 established flows, against bare BMv2", "states", {BMV2: 0.4},
           _ratio(_FLOWS, ("states", "bmv2-bare", 20_000))),
    Target("flows-relay", "20,000 established flows, against the bare relay", "states", {ENGINE: 0.85},
           _ratio(_FLOWS, ("states", "relay", 20_000))),
    Target("rules-scale", "10,000 rules, against our own rate at 100", "rules", _all(0.8) | {BMV2: 0.5},
           _ratio(_MANY, ("rules", US, 100))),
    Target("rules-ternary", "10,000 rules, against one ternary table", "rules", {BMV2: 2},
           _ratio(_MANY, ("rules", "bmv2-ternary", 10_000))),
    Target("idle", "The most idle sessions, against none", "idle", _all(0.9),
           _ratio(("idle", US, MOST), ("idle", US, 0))),
    Target("burst", "A burst of 20,000 new flows, against established packets", "burst", _all(0.4),
           _ratio(("burst", US, "new"), ("burst", US, "established"))),
    Target("nat-established", "New NAT flows, against established packets", "nat", {BMV2: 0.3},
           _ratio(("nat", US, "new"), ("nat", US, "established"), "rate")),
    Target("list", "CPU time of `p4pfctl -ss`, with 100,000 states", "listing", _all(2),
           _listing("-ss"), at_most=True, unit=" s", sessions=LISTED),
    Target("kill", "CPU time of `p4pfctl -k`, with 100,000 states", "listing", _all(0.5),
           _listing("-k host", "-k network"), at_most=True, unit=" s", sessions=LISTED),
    Target("load", "Time to load 10,000 rules, against `nft -f`", "loads", _fast(5),
           _against_nft(loads.LOAD), at_most=True),
    Target("load-edit", "Time to load them with one line changed, against `nft -f`", "loads", _fast(3),
           _against_nft(loads.EDIT), at_most=True),
    Target("load-list", "Time to replace 100,000 addresses, against `nft -f`", "loads", _fast(3),
           _against_nft(loads.REPLACE), at_most=True),
    Target("ban", "One `-T add`", "loads", _fast(100), _milliseconds(loads.BAN), at_most=True, unit=" ms"),
    Target("ban-busy", "The slowest `-T add` while 100,000 addresses load", "loads", _fast(250),
           _milliseconds(loads.BUSY_BAN), at_most=True, unit=" ms"),
    Target("anchor", "An anchor's load beside 10,000 rules, against beside 100", "loads", _fast(1.2),
           _ratio(*_ANCHORS, "seconds"), at_most=True),
    Target("syfi", "SyFi's worst error on the paper's four profiles", "sizing", _all(6),
           _model_error(flood=False), at_most=True, unit="%"),
    Target("syfi-flood", "SyFi's worst error under a SYN flood", "sizing", _all(10),
           _model_error(flood=True), at_most=True, unit="%"),
    Target("memory", "Peak memory of switch and controller, with the most sessions", "idle",
           {KERNEL: 2000, ENGINE: 2000}, _memory, at_most=True, unit=" MB"),
)
# fmt: on


def _verdict(target: Target, outcome: Outcome, results: Results, firewall: str) -> str:
    text = f"{digits(outcome.value)}{target.unit}" + (f" ±{outcome.spread:.0%}" if outcome.spread else "")
    closed = f"closed loop {digits(outcome.closed_loop)}x" if outcome.closed_loop else ""
    sessions = "" if outcome.sessions is None else f"{outcome.sessions:,.0f} sessions"
    kept = "from an earlier run" if results.is_kept(target.experiment) else ""
    aside = "; ".join(filter(None, (kept, closed, sessions, outcome.remark)))
    verdict = "met" if target.holds(outcome, firewall) else "**missed**"
    if outcome.sessions is not None and outcome.sessions < (target.sessions or MOST_IDLE[firewall]):
        verdict = "too few sessions to judge"
    return f"{verdict}: {text}" + (f" ({aside})" if aside else "")


def rows(results: Results) -> list[list[str]]:
    return [["Work", "Firewall", "Goal", "Measured"]] + [
        [target.work, firewall, target.goal(firewall), _verdict(target, outcome, results, firewall)]
        for target in TARGETS
        for firewall in target.limits
        if (outcome := target.rule(results, firewall))
    ]
