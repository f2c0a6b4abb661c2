"""The tree of loaded rule sets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from itertools import chain, islice
from typing import TypeVar
from weakref import WeakKeyDictionary

from p4pf.compiler import limits
from p4pf.compiler.addresses import ANYWHERE, TableRef
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator.registry import Registry, RuleList, RuleRef
from p4pf.compiler.rules import AnchorCall, Dialect, Direction, Pool, Rule, RuleSet

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Anchor:
    """The main rule set, whose path is empty, or one anchor."""

    path: str
    dialect: Dialect
    lists: Mapping[RuleList, tuple[RuleRef, ...]]
    defined_tables: frozenset[str] = frozenset()
    serial: int = 0
    """The load that filled it."""

    @classmethod
    def enroll(cls, ruleset: RuleSet, registry: Registry, serial: int) -> "Anchor":
        rules: list[tuple[RuleList, int, Rule]] = [
            (kind, number, rule)
            for kind in RuleList
            for number, rule in enumerate(getattr(ruleset, kind.value))
        ]
        for _, _, rule in rules:
            if rule.tag:
                registry.tag_id(rule.tag, rule.position)
            if rule.tagged and rule.tagged.name:
                registry.tag_id(rule.tagged.name, rule.position)
        refs = iter(registry.enroll(serial, ruleset.path, rules))
        for _, _, rule in rules:
            if rule.queues:
                registry.queues_id(rule.queues, rule.position)
        lists = {kind: tuple(islice(refs, len(getattr(ruleset, kind.value)))) for kind in RuleList}
        defined = frozenset(table.name for table in ruleset.tables)
        return cls(ruleset.path, ruleset.dialect, lists, defined, serial)

    def refs(self) -> Iterator[RuleRef]:
        return chain.from_iterable(self.lists.values())

    @cached_property
    def calls(self) -> tuple[tuple[RuleRef, AnchorCall], ...]:
        return tuple((ref, ref.rule.anchor) for ref in self.refs() if ref.rule.anchor)

    @cached_property
    def named_tables(self) -> frozenset[str]:
        return frozenset(name for ref in self.refs() for name in tables_of(ref.rule))


def per_anchor(work: Callable[[Anchor], T]) -> Callable[[Anchor], T]:
    """Keeps each result for as long as its anchor lives, so a change to one anchor costs no others' rules."""
    results: WeakKeyDictionary[Anchor, T] = WeakKeyDictionary()

    @wraps(work)
    def kept(anchor: Anchor) -> T:
        if anchor not in results:
            results[anchor] = work(anchor)
        return results[anchor]

    return kept


def pools_of(rule: Rule) -> list[Pool]:
    if not (rule.nat or rule.rdr or rule.route):
        return []
    return [pool for pool in (rule.nat, rule.rdr, rule.route and rule.route.pool) if pool]


def tables_of(rule: Rule) -> Iterator[str]:
    addresses = [rule.src.address, rule.dst.address]
    for pool in pools_of(rule):
        addresses += [member.address for member in pool.addresses if member.address]
    for address in addresses:
        if isinstance(address, TableRef):
            yield address.name
    if rule.state and rule.state.overload:
        yield rule.state.overload


class AnchorTree:
    """Finds the rule sets that an anchor rule evaluates."""

    def __init__(self, anchors: Mapping[str, Anchor]) -> None:
        self._anchors = anchors
        self._children: dict[str, list[Anchor]] = {}
        for path in sorted(anchors.keys() - {""}):
            self._children.setdefault(path.rpartition("/")[0], []).append(anchors[path])

    def called(self, call: AnchorCall) -> list[Anchor]:
        if call.wildcard:
            return self._children.get(call.path, [])
        return [self._anchors[call.path]] if call.path in self._anchors else []

    def check(self) -> None:
        """Refuse anchors that call themselves, nest too deeply or multiply into too many rules."""
        self._check_scrubs()
        measured: dict[tuple[str, RuleList], tuple[int, int]] = {}
        for kind in RuleList:
            self._measure(self._anchors[""], kind, 0, measured)

    def _check_scrubs(self) -> None:
        """Outbound, the switch scrubs by the new destination and the old source, on every packet."""
        classic = [anchor for anchor in self._anchors.values() if anchor.dialect is Dialect.CLASSIC]
        scrubs = (ref.rule for anchor in classic for ref in anchor.lists[RuleList.SCRUB])
        outbound = (rule for rule in scrubs if rule.direction is not Direction.IN)
        scrub = next((rule for rule in outbound if (rule.src, rule.dst) != (ANYWHERE, ANYWHERE)), None)
        if scrub is None:
            return
        for rule in (ref.rule for anchor in classic for ref in anchor.lists[RuleList.FILTER]):
            if rule.nat if rule.direction is Direction.IN else rule.rdr:
                cause = (
                    "inbound `nat-to` and outbound `rdr-to` are not supported beside a scrub rule that tests"
                    f" outbound addresses or ports, as at {scrub.position}"
                )
                raise ConfigError.at(rule.position, cause, "use `scrub in`, or `match ... scrub (...)`")

    def _measure(
        self,
        anchor: Anchor,
        kind: RuleList,
        depth: int,
        measured: dict[tuple[str, RuleList], tuple[int, int]],
    ) -> tuple[int, int]:
        """The levels below an anchor, and the rules that a walk through it may visit."""
        if (anchor.path, kind) not in measured:
            height, size = 0, len(anchor.lists[kind])
            for ref, call in anchor.calls:
                for child in self.called(call) if ref.list is kind else ():
                    if depth < limits.ANCHOR_DEPTH:
                        below, rules = self._measure(child, kind, depth + 1, measured)
                        height, size = max(height, below + 1), size + rules
                    if depth + max(height, 1) > limits.ANCHOR_DEPTH:
                        cause = f"anchors call each other in a loop, or more than {limits.ANCHOR_DEPTH} deep"
                        raise ConfigError.at(ref.rule.position, cause)
                    if size > limits.RULES:
                        cause = f"with its anchors, the rule set has more than {limits.RULES} rules"
                        raise ConfigError.at(ref.rule.position, cause)
            measured[anchor.path, kind] = height, size
        return measured[anchor.path, kind]
