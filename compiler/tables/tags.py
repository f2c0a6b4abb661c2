"""Which rules' tags matter when the rule does not decide."""

from collections.abc import Iterator, Sequence
from functools import partial

from p4pf.compiler.evaluator import Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.rules import Action, Dialect, Direction
from p4pf.compiler.tables.boxes import ANYTHING, Box, boxes_of
from p4pf.compiler.tables.rewrites import opened
from p4pf.compiler.tables.runs import DECIDING, Run, runs_of

_COMPARISONS = 64
_Boxes = frozenset[Box]


def lasting_tags(configuration: Configuration, direction: Direction) -> set[int]:
    """The ids of pass and block rules whose tag a later rule may test, keep or overwrite in passing.

    Any other such rule's tag is simply part of its verdict. When in doubt a rule is included.
    """
    steps = list(_backwards(configuration, configuration.main))
    while steps and not (isinstance(steps[-1][0], Run) and steps[-1][0].tags):
        steps.pop()
    rules = (
        step.rule for step, _ in _backwards(configuration, configuration.main) if isinstance(step, RuleRef)
    )
    translates = any(rule.action is Action.MATCH and (rule.nat or rule.rdr) for rule in rules)
    lasting: set[int] = set()
    later: _Boxes = frozenset()
    for step, dialect in steps:
        search = partial(_search, configuration, direction, dialect, translates)
        if isinstance(step, Run):
            question = "tags", direction, translates
            found, undecided, own = step.recall(configuration, question, partial(search, step.refs))
        else:
            found, undecided, own = search([step])
        lasting |= found
        lasting.update(rule for rule, boxes in undecided.items() if _overlap(boxes, later))
        later = _bounded(later | own)
    return lasting


def _search(
    configuration: Configuration,
    direction: Direction,
    dialect: Dialect,
    translates: bool,
    refs: Sequence[RuleRef],
) -> tuple[set[int], dict[int, list[Box]], _Boxes]:
    """Of some rules: the lasting ones, those that a rule after them all could make so, and the packets for
    which tags from before them matter.
    """
    lasting, undecided, later = set(), {}, _Boxes()
    for ref in reversed(refs):
        rule = ref.rule
        decides = rule.action in DECIDING
        boxes = boxes_of(configuration, ref, dialect, direction)
        if translates:
            boxes = [opened(box) for box in boxes]  # two rules may see one packet with different addresses
        if rule.tag and decides and not rule.quick:
            if _overlap(boxes, later):
                lasting.add(ref.id)
            else:
                undecided[ref.id] = boxes
        if rule.tagged or (rule.tag and not decides) or (rule.action is Action.PASS and not rule.tag):
            later = _bounded(later.union(boxes))
    return lasting, undecided, later


def _overlap(boxes: list[Box], others: _Boxes) -> bool:
    return any(box.meet(other) for box in boxes for other in others)


def _bounded(boxes: _Boxes) -> _Boxes:
    return frozenset({ANYTHING}) if len(boxes) > _COMPARISONS or ANYTHING in boxes else boxes


def _backwards(configuration: Configuration, anchor: Anchor) -> Iterator[tuple[Run | RuleRef, Dialect]]:
    for step in reversed(runs_of(anchor)[RuleList.FILTER]):
        if isinstance(step, RuleRef) and step.rule.anchor:
            for child in reversed(configuration.tree.called(step.rule.anchor)):
                yield from _backwards(configuration, child)
        yield step, anchor.dialect
