"""Rule lists laid out for a fast walk, with skip steps."""

from collections.abc import Callable
from operator import attrgetter

from p4pf.compiler.addresses import Address, Endpoint, Special
from p4pf.compiler.evaluator.anchors import Anchor
from p4pf.compiler.evaluator.criteria import (
    accepts_unknown_owner,
    bounds,
    family_of,
    interface_mask,
    kinds_of,
)
from p4pf.compiler.evaluator.effects import effect_of, verdict_of
from p4pf.compiler.evaluator.registry import Registry, RuleList, RuleRef
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Dialect

AddressTest = tuple[int, int, bool, Address | None]
"""First, last, negated and, unless it is a literal, the address to look up instead."""


def address_test(endpoint: Endpoint) -> AddressTest | None:
    if endpoint.address is Special.ANY:
        return (1, 0, False, None) if endpoint.negated else None
    if literal := bounds(endpoint):
        return *literal, endpoint.negated, None
    return 0, 0, endpoint.negated, endpoint.address


class Step:
    """One rule. `skips` holds, for each of `PARAMETERS`, the next rule that differs in it."""

    def __init__(self, ref: RuleRef, dialect: Dialect, network: Network, registry: Registry) -> None:
        rule = ref.rule
        self.ref = ref
        self.interfaces = interface_mask(network, rule.interface)
        self.direction = rule.direction
        self.family = int(family_of(rule) or 0)
        self.proto = rule.protocol or 0
        self.src = address_test(rule.src)
        self.sport = rule.src.port.intervals() if rule.src.port else None
        self.dst = address_test(rule.dst)
        self.dport = rule.dst.port.intervals() if rule.dst.port else None
        self.kinds = kinds_of(rule, dialect)
        self.received_on = interface_mask(network, rule.received_on)
        self.unowned = accepts_unknown_owner(rule)
        self.tagged = registry.tag_id(rule.tagged.name) if rule.tagged else 0
        self.tag = registry.tag_id(rule.tag) if rule.tag else 0
        self.effect = effect_of(rule)
        self.verdict = verdict_of(rule, ref.id)
        self.skips: tuple[int, ...] = ()


PARAMETERS = ("interfaces", "direction", "family", "proto", "src", "sport", "dst", "dport")


def make_steps(anchor: Anchor, kind: RuleList, network: Network, registry: Registry) -> list[Step]:
    steps = [Step(ref, anchor.dialect, network, registry) for ref in anchor.lists[kind]]
    columns = [_run_ends(steps, attrgetter(name)) for name in PARAMETERS]
    for step, skips in zip(steps, zip(*columns, strict=True), strict=True):
        step.skips = skips
    return steps


def _run_ends(steps: list[Step], parameter: Callable[[Step], object]) -> list[int]:
    values = list(map(parameter, steps))
    ends = list(range(1, len(steps) + 1))
    for index in range(len(steps) - 2, -1, -1):
        if values[index] == values[index + 1]:
            ends[index] = ends[index + 1]
    return ends
