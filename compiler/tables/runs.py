"""A rule list as runs of pass and block rules, between the others. What is worked out for a run is kept."""

from collections.abc import Callable, Hashable, Iterable
from itertools import groupby
from typing import Any, TypeVar

from p4pf.compiler.addresses import TableRef
from p4pf.compiler.evaluator import Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.anchors import per_anchor
from p4pf.compiler.rules import Action

T = TypeVar("T")
DECIDING = (Action.PASS, Action.BLOCK)
_KEPT = 8  # results: for both directions, and for a large load beside a small one


class Run:
    def __init__(self, refs: list[RuleRef]) -> None:
        self.refs = refs
        rules = [ref.rule for ref in refs]
        ends = (end.address for rule in rules for end in (rule.src, rule.dst))
        self._tables = sorted({each.name for each in ends if type(each) is TableRef})
        self._once = frozenset(ref.id for ref in refs if ref.rule.once)
        self.tags = frozenset(ref.id for ref in refs if ref.rule.tag)
        """The ids of the rules that set one."""
        self._parts: tuple[frozenset[int], list[Run | RuleRef]] = frozenset(), []
        self._results: dict[Hashable, tuple[object, Any]] = {}

    def around(self, ids: frozenset[int]) -> list["Run | RuleRef"]:
        """Some of its rules singly, and runs between them. Those stay the same while no others are named."""
        known, parts = self._parts
        if not ids <= known:
            known |= ids
            parts = _in_runs(self.refs, lambda ref: ref.id not in known)
            self._parts = known, parts
        return parts

    def recall(
        self,
        configuration: Configuration,
        question: Hashable,
        work: Callable[[], T],
        holds: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """What `work` gave when it was last asked this, unless something that the rules name has changed."""
        path = self.refs[0].path
        tables = [
            (configuration.table_key(path, n), configuration.table(path, n).counters) for n in self._tables
        ]
        key = question, tuple(tables), self._once & configuration.expired
        network, result = self._results.get(key, (None, None))
        if network is not configuration.network or not holds(result):
            result = work()
            kept = list(self._results.items())[1 - _KEPT :]
            self._results = dict(kept) | {key: (configuration.network, result)}
        return result  # type: ignore[no-any-return]


def _in_runs(refs: Iterable[RuleRef], joins: Callable[[RuleRef], bool]) -> list[Run | RuleRef]:
    parts: list[Run | RuleRef] = []
    for together, some in groupby(refs, joins):
        own = list(some)
        parts += [Run(own)] if together else own
    return parts


@per_anchor
def runs_of(anchor: Anchor) -> dict[RuleList, list[Run | RuleRef]]:
    return {
        kind: _in_runs(refs, lambda ref: ref.rule.action in DECIDING) for kind, refs in anchor.lists.items()
    }
