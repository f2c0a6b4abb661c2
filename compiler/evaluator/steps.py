"""Rule lists laid out for a fast walk, with skip steps."""

from collections.abc import Callable
from functools import cache, partial
from itertools import compress, count
from operator import attrgetter, eq
from typing import Any

from p4pf.compiler.addresses import ANYWHERE, Address, Endpoint
from p4pf.compiler.evaluator.anchors import Anchor
from p4pf.compiler.evaluator.criteria import (
    bounds,
    family_of,
    interface_mask,
    kinds_of,
)
from p4pf.compiler.evaluator.effects import RULE_ONE, Effect, effect_of, verdict_of, with_queues
from p4pf.compiler.evaluator.owners import accepts_unknown_owner, user_test
from p4pf.compiler.evaluator.registry import Registry, RuleList, RuleRef
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Dialect, InterfaceMatch, Rule

AddressTest = tuple[int, int, bool, Address | None]
"""First, last, negated and, unless it is a literal, the address to look up instead."""
Intervals = tuple[tuple[int, int], ...]
_Mask = Callable[[InterfaceMatch | None], int]
_MEMO_KEYS = {dialect: f"{dialect.value} step" for dialect in Dialect}


def address_test(endpoint: Endpoint) -> AddressTest | None:
    if endpoint.address is ANYWHERE.address:
        return (1, 0, False, None) if endpoint.negated else None
    if literal := bounds(endpoint):
        return *literal, endpoint.negated, None
    return 0, 0, endpoint.negated, endpoint.address


def _own_part(rule: Rule, dialect: Dialect) -> tuple[Any, ...]:
    """What turns neither on the network nor on the rule's id, in the order of `Step`."""
    src, dst = rule.src, rule.dst
    return (
        int(family_of(rule) or 0),
        address_test(src),
        src.port.intervals() if src.port else None,
        address_test(dst),
        dst.port.intervals() if dst.port else None,
        kinds_of(rule, dialect),
        accepts_unknown_owner(rule),
        effect_of(rule),
        verdict_of(rule, 0),
    )


class Step:
    """One rule. `skips` holds, for each of `PARAMETERS`, the next rule that differs in it."""

    __slots__ = (
        *("ref", "interfaces", "direction", "family", "proto", "src", "sport", "dst", "dport", "kinds"),
        *("received_on", "unowned", "user", "tagged", "tag", "effect", "verdict", "skips"),
    )
    family: int
    src: AddressTest | None
    sport: Intervals | None
    dst: AddressTest | None
    dport: Intervals | None
    kinds: int
    unowned: bool
    effect: Effect
    verdict: int

    def __init__(
        self, ref: RuleRef, dialect: Dialect, network: Network, registry: Registry, mask: _Mask
    ) -> None:
        rule = ref.rule
        if (own := rule.memo.get(key := _MEMO_KEYS[dialect])) is None:
            own = rule.memo[key] = _own_part(rule, dialect)
        (
            self.family,
            self.src,
            self.sport,
            self.dst,
            self.dport,
            self.kinds,
            self.unowned,
            self.effect,
            verdict,
        ) = own
        self.effect = with_queues(self.effect, rule, registry)
        self.ref = ref
        self.interfaces = mask(rule.interface)
        self.direction = rule.direction
        self.proto = rule.protocol or 0
        self.received_on = mask(rule.received_on)
        self.user = rule.user and user_test(rule, network)
        self.tagged = registry.tag_id(rule.tagged.name) if rule.tagged else 0
        self.tag = registry.tag_id(rule.tag) if rule.tag else 0
        self.verdict = verdict | ref.id * RULE_ONE
        self.skips: tuple[int, ...] = ()


PARAMETERS = ("interfaces", "direction", "family", "proto", "src", "sport", "dst", "dport")


def make_steps(anchor: Anchor, kind: RuleList, network: Network, registry: Registry) -> list[Step]:
    mask = cache(partial(interface_mask, network))
    steps = [Step(ref, anchor.dialect, network, registry, mask) for ref in anchor.lists[kind]]
    columns = [_run_ends(steps, attrgetter(name)) for name in PARAMETERS]
    for step, skips in zip(steps, zip(*columns, strict=True), strict=True):
        step.skips = skips
    return steps


def _run_ends(steps: list[Step], parameter: Callable[[Step], object]) -> list[int]:
    values = list(map(parameter, steps))
    ends = list(range(1, len(steps) + 1))
    for index in reversed(list(compress(count(), map(eq, values, values[1:])))):
        ends[index] = ends[index + 1]
    return ends
