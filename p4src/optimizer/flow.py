"""Shortens paths: p4c's many small blocks are joined, and a branch whose outcome is known is bypassed."""

from collections.abc import Iterable

from p4pf.p4src.optimizer.expressions import FALSE, TRUE, ZERO, Expr, apply, constant, simplify
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, SCALARS, Block, Branch, Control, Lookup, Node, Statement

Facts = dict[Expr, Expr]  # fields and tests, each with the constant or field that it is known to equal


def join_blocks(control: Control) -> None:
    """A block takes a copy of the block after it, as each block costs a call."""
    for node in reversed(control.nodes()):
        node.exits = [
            each.exits[0] if isinstance(each, Block) and not each.statements else each for each in node.exits
        ]
        following = node.exits[0]
        if isinstance(node, Block) and isinstance(following, Block):
            node.statements = node.statements + following.statements
            node.exits = list(following.exits)


def merge_choices(control: Control) -> None:
    """A branch that only picks one of two values for a field becomes an assignment."""
    merged: dict[Node | None, Node] = {}
    for node in reversed(control.nodes()):
        node.exits = [merged.get(each, each) for each in node.exits]
        match node, node.exits:
            case Branch(condition=test), [
                Block(statements=[yes]) as one,
                Block(statements=[no]) as other,
            ] if yes.op == no.op == "assign" and yes.target == no.target and one.exits == other.exits:
                choice = apply("?", test, yes.operands[1], no.operands[1])
                merged[node] = Block(list(one.exits), [Statement("assign", (yes.operands[0], choice))])


def propagate(control: Control) -> None:
    """Carries constants, copies and the outcomes of tests forward. Paths that meet keep what they share."""
    arriving: dict[Node, Facts] = {control.entry: {}}
    for node in control.nodes():
        if node not in arriving:
            continue
        for index, facts in enumerate(_leave(node, arriving.pop(node))):
            following = node.exits[index] = _bypass(node.exits[index], facts)
            if following:
                earlier = arriving.get(following, facts)
                arriving[following] = {
                    key: value for key, value in facts.items() if earlier.get(key) == value
                }


def _leave(node: Node, facts: Facts) -> list[Facts]:
    """Simplifies a node by what is known before it, and returns what is known at each exit."""
    if isinstance(node, Branch):
        node.condition = simplify(node.condition.substitute(facts))
        return [facts | _implied(node.condition, outcome) for outcome in (True, False)]
    if isinstance(node, Lookup):
        return [_surviving(facts, (each for action in node.actions for each in action))] * len(node.exits)
    assert isinstance(node, Block)
    for index, original in enumerate(node.statements):
        statement = node.statements[index] = original.substitute(facts)
        facts = _surviving(facts, [statement])
        if statement.op in ASSIGNMENTS:
            target, value = statement.operands
            if value.is_constant and target.mask >= 0:
                facts[target] = constant(value.value & target.mask)
            elif value.op == "field" and value != target and 0 <= value.mask <= target.mask:
                facts[target] = value
    return [facts]


def _surviving(facts: Facts, statements: Iterable[Statement]) -> Facts:
    for statement in statements:
        if statement.changes_headers:
            facts = {key: value for key, value in facts.items() if _of_variables(key, value)}
        if target := statement.target:
            facts = {key: value for key, value in facts.items() if target not in (value, *key.fields())}
    return facts


def _of_variables(*exprs: Expr) -> bool:
    return all(field.value[0] == SCALARS for expr in exprs for field in expr.fields())


def _implied(test: Expr, outcome: bool) -> Facts:
    facts = {} if test.is_constant else {test: constant(outcome)}
    match test:
        case Expr("not", (inner,)):
            return _implied(inner, not outcome)
        case Expr("and" | "or", (left, right)) if outcome == (test.op == "and"):
            return _implied(left, outcome) | _implied(right, outcome)
        case Expr("==", (Expr("field") as field, Expr("hexstr") as number)) if outcome:
            return facts | {field: number}
        case Expr("==", (Expr("|", sides), number)) if outcome and number == ZERO:
            return facts | {side: ZERO for side in sides if side.op == "field"}
    return facts


def _bypass(node: Node | None, facts: Facts) -> Node | None:
    while isinstance(node, Branch):
        outcome = simplify(node.condition.substitute(facts))
        if outcome not in (TRUE, FALSE) and node.exits[0] is not node.exits[1]:
            break
        node = node.exits[0 if outcome == TRUE else 1]
    return node
