"""The qdiscs that come closest to a device's queues, as arguments of tc."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from p4pf.common.errors import SetupError
from p4pf.common.shaping import DEFAULT_ID, HANDLE, LAST_ID, Class, Leaf, Outcome, Rates
from p4pf.common.tools import find_tool, run_tool
from p4pf.topo.namespaces import private_network

_SLOWEST = 1000  # bits per second; below this, the time for one frame overflows
_FASTEST = {"htb": 100 * 10**9, "hfsc": 32 * 10**9}
_WHOLE_LINK = 10**9  # the share of traffic that has no queues, beside a VLAN's
_LONGEST_MS = 200_000  # what fits in Linux's ticks
_BURST_MS = 5  # makes up for a late timer
_HTB_PRIORITIES = _HTB_DEPTH = 8
_LARGEST_QUANTUM = 1 << 17
_HEADERS = 22  # Ethernet's, with two tags
_MANAGERS = {"flows": "fq_codel", "codel": "codel", "red": "red"}
_PROBES = {"tbf": "rate 1mbit burst 99999 limit 99999", "red": "limit 99999 avpkt 1000 bandwidth 1mbit"}


class Step(NamedTuple):
    """One class. Only `rates` can change while it carries packets."""

    parent: int
    rates: str
    qdiscs: tuple[str, ...]
    identity: object


class Plan(NamedTuple):
    kind: str
    steps: dict[int, Step]
    outcome: Outcome


@functools.cache
def kernel_has(kind: str) -> bool:
    """Only an attempt tells, since it may be a module that is yet to be loaded."""
    find_tool("tc")
    with private_network():
        try:
            run_tool("tc", "qdisc", "add", "dev", "lo", "root", kind, *_PROBES.get(kind, "").split())
        except SetupError:
            return False
    return True


def holder(own: int) -> int:
    """The handle of the qdisc in which a class's packets wait."""
    return LAST_ID + 1 + own


def plan(classes: Sequence[Class], mtu: int, has: Callable[[str], bool] = kernel_has) -> Plan:
    """Raises SetupError if nothing comes close."""
    ranked = any(each.needs_priorities for each in classes)
    kind = "hfsc" if not ranked and has("hfsc") else "htb"
    if not has(kind):
        raise SetupError(f"this kernel has no HTB{'' if ranked else ' and no HFSC'}")
    frame, remarks = mtu + _HEADERS, list[str]()
    rates = dict(_htb(classes, frame, remarks) if kind == "htb" else _hfsc(classes))
    curves = (curve for each in classes for curve in (each.floor, each.ceiling) if curve)
    if any(_within(rate, kind) != rate for rate, _, _ in curves):
        remarks.append(
            f"{kind.upper()} takes rates from 1 kbit/s to {_FASTEST[kind] // 10**9} Gbit/s, "
            "so a limit or a minimum beyond those becomes the nearest"
        )
    steps, used = {}, [kind.upper()]
    for each in classes:
        qdiscs: tuple[str, ...] = ()
        if leaf := each.leaf:
            manager = _MANAGERS.get(leaf.manager or "")
            if manager and not has(manager):
                remarks.append(f"this kernel has no {manager}, so a plain FIFO takes its place")
                manager = None
            used += [manager] if manager else []
            qdiscs = _qdiscs(each.id, _holding(manager, leaf, frame, each.share), frame if has("tbf") else 0)
        # HFSC can't take a curve away.
        identity = each.name, kind == "hfsc" and each.floor is not None
        steps[each.id] = Step(each.parent, rates[each.id], qdiscs, identity)
    return Plan(kind, steps, Outcome(" and ".join(dict.fromkeys(used)), tuple(dict.fromkeys(remarks))))


def commands(old: Plan | None, new: Plan) -> Iterator[tuple[str, str]]:
    """Each is what comes before the device, and what comes after. A class that can stay keeps its packets."""
    kept: set[int] = {0}
    if old is None:
        yield "qdisc replace", f"root handle {HANDLE:x}: {new.kind} default {DEFAULT_ID:x}"
    else:
        for own, step in new.steps.items():
            before = old.steps.get(own)
            if before and step.parent in kept and before._replace(rates=step.rates) == step:
                kept.add(own)
        for own in reversed(old.steps):
            if own not in kept:
                yield "class del", f"classid {HANDLE:x}:{own:x}"
    for own, step in new.steps.items():
        place = f"parent {HANDLE:x}:{step.parent:x} classid {HANDLE:x}:{own:x} {new.kind} {step.rates}"
        if own not in kept:
            yield "class add", place
            yield from (("qdisc replace", qdisc) for qdisc in step.qdiscs)
        elif old and old.steps[own] != step:
            yield "class change", place


def _qdiscs(own: int, holding: str, frame: int) -> tuple[str, ...]:
    place = f"parent {HANDLE:x}:{own:x} handle"
    if not frame:
        return (f"{place} {holder(own):x}: {holding}",)
    # A super-packet would count as one against `qlimit`, and hold the link for the time of 45. TBF cuts it
    # up. At this rate a frame takes less than a nanosecond, so it never holds one back.
    cutter = f"{place} {own:x}: tbf rate 1000tbit burst {frame} limit {frame}"
    return cutter, f"parent {own:x}:1 handle {holder(own):x}: {holding}"


def _holding(manager: str | None, leaf: Leaf, frame: int, share: Rates | None) -> str:
    if manager is None:
        return f"pfifo limit {leaf.qlimit}"
    if manager == "red":
        # ALTQ starts to drop at a tenth of the queue, and drops all at three tenths.
        low = max(1, leaf.qlimit // 10)
        rate = _within(share[0] if share else 10**7, "hfsc")
        sizes = f"limit {leaf.qlimit * frame} min {low * frame} max {3 * low * frame} avpkt {frame}"
        return f"red {sizes} burst {low * 5 // 3 + 1} probability 0.1 bandwidth {rate}bit{' ecn' * leaf.ecn}"
    words = [manager, f"limit {leaf.qlimit}", "ecn" if leaf.ecn else "noecn"]
    words += [f"flows {leaf.flows} quantum {leaf.quantum or frame}"] if manager == "fq_codel" else []
    words += [f"target {leaf.target}ms"] if leaf.target else []
    return " ".join(words + ([f"interval {leaf.interval}ms"] if leaf.interval else []))


def _within(rate: float, kind: str) -> int:
    return max(_SLOWEST, min(int(rate), _FASTEST[kind]))


def _hfsc(classes: Sequence[Class]) -> Iterator[tuple[int, str]]:
    def curve(rates: Rates | None, usual: int) -> str:
        rate, first, milliseconds = rates or (usual, 0, 0)
        start = f"m1 {first and _within(first, 'hfsc')}bit d {min(milliseconds, _LONGEST_MS)}ms "
        return f"{start if milliseconds else ''}m2 {_within(rate, 'hfsc')}bit"

    fastest = _FASTEST["hfsc"]
    for each in classes:
        floor = f" rt {curve(each.floor, 0)}" if each.floor and each.leaf else ""
        share = curve(each.share, 0 if each.parent else _WHOLE_LINK)
        yield each.id, f"ls {share} ul {curve(each.ceiling, fastest)}{floor}"


def _htb(classes: Sequence[Class], frame: int, remarks: list[str]) -> Iterator[tuple[int, str]]:
    depths = {0: 0}
    for each in classes:
        depths[each.id] = depths[each.parent] + 1
    if max(depths.values()) > _HTB_DEPTH:
        raise SetupError(f"HTB takes only {_HTB_DEPTH} levels of queues")
    priorities = sorted({each.priority for each in classes if each.leaf}, reverse=True)
    if len(priorities) > _HTB_PRIORITIES:
        lowest = ", ".join(map(str, priorities[_HTB_PRIORITIES - 1 :]))
        remarks.append(f"HTB has {_HTB_PRIORITIES} priorities, so {lowest} count as one")
    if any(rates and rates[2] for each in classes for rates in (each.share, each.floor)):
        remarks.append("this kernel has no HFSC, and under HTB only an upper limit has a burst")
    sure = _guarantees(classes)
    # What is spare goes to the borrowers in proportion to their quanta.
    asking = [sure[each.id] for each in classes if each.leaf and each.parent and sure[each.id] > _SLOWEST]
    scale = min(frame / min(asking), _LARGEST_QUANTUM / max(asking)) if asking else 0
    for each in classes:
        ceiling, first, milliseconds = each.ceiling or (_FASTEST["htb"], 0, 0)
        ceiling = _within(ceiling, "htb")
        top = _burst(ceiling, frame, max(0, first - ceiling) * milliseconds // 8000)
        # Nobody lends to a class at the top.
        rate = min(sure[each.id], ceiling) if each.parent else ceiling
        words = f"rate {rate}bit burst {_burst(rate, frame) if each.parent else top}"
        rank = min(priorities.index(each.priority), _HTB_PRIORITIES - 1) if each.leaf else 0
        quantum = max(frame, min(int(sure[each.id] * scale), _LARGEST_QUANTUM))
        yield each.id, f"{words} ceil {ceiling}bit cburst {top} prio {rank} quantum {quantum}"


def _burst(rate: int, frame: int, more: int = 0) -> int:
    return min(frame + rate * _BURST_MS // 8000 + more, rate * _LONGEST_MS // 8000, 1 << 31)


def _guarantees(classes: Sequence[Class]) -> dict[int, int]:
    """What each class gets while all are busy.

    HTB gives a class its rate whatever the limits above it, so the children's must add up to the parent's.
    """
    children: dict[int, list[Class]] = {}
    floors = {0: 0} | {each.id: each.floor[0] if each.floor and each.leaf else 0 for each in classes}
    for each in reversed(classes):
        children.setdefault(each.parent, []).append(each)
        floors[each.parent] += floors[each.id]
    sure: dict[int, int] = {}
    for each in classes:
        if not each.parent:
            sure[each.id] = _within((each.ceiling or each.share or (_FASTEST["htb"],))[0], "htb")
        elif each.ceiling:
            sure[each.id] = min(sure[each.id], _within(each.ceiling[0], "htb"))
        shares = {child.id: child.share[0] if child.share else 0 for child in children.get(each.id, ())}
        left, total = sure[each.id], sum(shares.values())
        # Those whose floor is the most above their share take it first.
        for own in sorted(shares, key=lambda own: -floors[own] / (shares[own] or 1)):
            part = max(floors[own], left * shares[own] // (total or 1))
            sure[own], left, total = _within(part, "htb"), left - part, total - shares[own]
    return sure
