"""Which rules' tags matter when the rule does not decide."""

from collections.abc import Iterator

from p4pf.compiler.evaluator import Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.rules import Action, Dialect, Direction
from p4pf.compiler.tables.boxes import ANYTHING, Box, boxes_of
from p4pf.compiler.tables.rewrites import opened

_COMPARISONS = 64


def lasting_tags(configuration: Configuration, direction: Direction) -> set[int]:
    """The ids of pass and block rules whose tag a later rule may test, keep or overwrite in passing.

    Any other such rule's tag is simply part of its verdict. When in doubt a rule is included.
    """
    if not any(ref.rule.tag for ref in configuration.refs()):
        return set()
    translates = any(
        ref.rule.action is Action.MATCH and (ref.rule.nat or ref.rule.rdr) for ref in configuration.refs()
    )
    lasting: set[int] = set()
    later: set[Box] = set()
    for ref, dialect in _backwards(configuration, configuration.main):
        rule = ref.rule
        decides = rule.action in (Action.PASS, Action.BLOCK)
        boxes = boxes_of(configuration, ref, dialect, direction)
        if translates:
            boxes = [opened(box) for box in boxes]  # two rules may see one packet with different addresses
        if (
            rule.tag
            and decides
            and not rule.quick
            and any(box.meet(other) for box in boxes for other in later)
        ):
            lasting.add(ref.id)
        if rule.tagged or (rule.tag and not decides) or (rule.action is Action.PASS and not rule.tag):
            later.update(boxes)
        if len(later) > _COMPARISONS:
            later = {ANYTHING}
    return lasting


def _backwards(configuration: Configuration, anchor: Anchor) -> Iterator[tuple[RuleRef, Dialect]]:
    for ref in reversed(anchor.lists[RuleList.FILTER]):
        for child in reversed(configuration.tree.called(ref.rule.anchor)) if ref.rule.anchor else ():
            yield from _backwards(configuration, child)
        yield ref, anchor.dialect
