"""Shortens paths: p4c's many small blocks are joined, and a branch whose outcome is known is bypassed."""

from __future__ import annotations

from dataclasses import dataclass, field

from p4pf.p4src.optimizer.bits import SET, mask_test, pieces, reads, simplify
from p4pf.p4src.optimizer.expressions import ALL, FALSE, TRUE, Expr, apply, constant, leaf, masked, negated
from p4pf.p4src.optimizer.graph import Block, Branch, Node, Statement, assign, entrances, reachable


def join_blocks(entry: Node) -> None:
    """A block takes a copy of the block after it, as each block costs a call."""
    for node in reversed(reachable(entry)):
        node.exits = [
            each.exits[0] if isinstance(each, Block) and not each.statements else each for each in node.exits
        ]
        following = node.exits[0]
        if isinstance(node, Block) and isinstance(following, Block):
            node.statements = node.statements + following.statements
            node.exits = list(following.exits)


def merge_branches(entry: Node) -> None:
    """Two branches with an exit in common become one. One that only picks a value becomes an assignment."""
    nodes = reachable(entry)
    ways_in = entrances(nodes)
    merged: dict[Node | None, Node] = {}
    for node in reversed(nodes):
        node.exits = [merged.get(each, each) for each in node.exits]
        if not isinstance(node, Branch):
            continue
        for test, inner, out in _sides(node):
            for inner_test, both, other in _sides(inner) if ways_in[inner] == 1 else ():
                if other is out:
                    node.inputs, node.exits = [simplify(apply("and", test, inner_test))], [both, out]
        match node.exits:
            case [
                Block(exits, [Statement("assign", (target, yes))]),
                Block(others, [Statement("assign") as no]),
            ]:
                if no.target == target and exits == others:
                    choice = assign(target, apply("?", node.inputs[0], yes, no.operands[1]), no.control)
                    merged[node] = Block(list(exits), [choice])


def _sides(node: Node | None) -> list[tuple[Expr, Node | None, Node | None]]:
    """For each exit of a branch: when it is taken, the exit, and the other one."""
    if not isinstance(node, Branch):
        return []
    (test,), (yes, no) = node.inputs, node.exits
    return [(test, yes, no), (negated(test), no, yes)]


@dataclass
class _Facts:
    equal: dict[Expr, Expr] = field(default_factory=dict)  # the outcomes of tests, and what variables copy
    bits: dict[Expr, tuple[int, int]] = field(default_factory=dict)  # those that are set, and that may be

    def shared_with(self, other: _Facts) -> _Facts:
        return _Facts(
            {key: value for key, value in self.equal.items() if other.equal.get(key) == value},
            {
                key: (least & other.bits[key][0], most | other.bits[key][1])
                for key, (least, most) in self.bits.items()
                if key in other.bits
            },
        )

    def rewrite(self, expr: Expr, wanted: int = ALL) -> Expr:
        expr = simplify(expr, wanted)
        tests = {key: value for key, value in self.equal.items() if key.is_test}
        expr = simplify(expr.substitute(tests), wanted)
        for each in reads(expr):
            if each in self.equal:
                other = simplify(expr.substitute({each: self.equal[each]}), wanted)
                expr = other if other.cost <= expr.cost else expr
        there, back = self._stand_ins(expr)
        other = simplify(simplify(expr.substitute(there), wanted).substitute(back), wanted)
        return other if other.cost < expr.cost else expr

    def _stand_ins(self, expr: Expr) -> tuple[dict[Expr, Expr], dict[Expr, Expr]]:
        """Replacements that show what is known of the bits of each field, and the way back."""
        there: dict[Expr, Expr] = {}
        back: dict[Expr, Expr] = {}
        for each in reads(expr).keys() & self.bits.keys():
            least, most = self.bits[each]
            narrow = leaf("narrow", each, most)
            there[each] = constant(least) if least == most else simplify(apply("|", constant(least), narrow))
            back |= {narrow: each, **({there[each]: each} if least != most else {})}
        return there, back

    def after(self, statement: Statement) -> _Facts:
        facts = _Facts(
            {
                key: value
                for key, value in self.equal.items()
                if not statement.disturbs(reads(key)) and not statement.disturbs(reads(value))
            },
            {key: value for key, value in self.bits.items() if not statement.disturbs(reads(key))},
        )
        match statement:
            case Statement("assign", (target, value)) if target.mask >= 0:
                value = simplify(masked(value, target.mask))
                known = simplify(value.substitute(self._stand_ins(value)[0]))
                least = pieces(known).get(SET, 0)
                if (least, known.mask & target.mask) != (0, target.mask):
                    facts.bits[target] = least, known.mask & target.mask
                sources = [source for source, _ in pieces(value)]
                if len(sources) == 1 and sources[0].op in ("variable", "field") and sources[0] != target:
                    facts.equal[target] = value
        return facts

    def given(self, test: Expr) -> _Facts:
        facts = _Facts(dict(self.equal), dict(self.bits))
        for each in (test, *(test.args if test.op == "and" else ())):
            if not each.is_constant:
                facts.equal |= {each.args[0]: FALSE} if each.op == "not" else {each: TRUE}
            if (found := mask_test(each)) and found[0].op in ("variable", "field") and found[0].mask >= 0:
                word, mask, value = found
                least, most = facts.bits.get(word, (0, word.mask))
                facts.bits[word] = least & ~mask | value, most & ~mask | value
        return facts


def propagate(entry: Node) -> None:
    """Carries known bits, copies and the outcomes of tests forward. Paths that meet keep what they share."""
    arriving = {entry: _Facts()}
    for node in reachable(entry):
        if (facts := arriving.pop(node, None)) is None:
            continue
        for index, statement in enumerate(node.statements):
            node.statements[index] = statement.rewritten(facts.rewrite)
            facts = facts.after(node.statements[index])
        node.inputs = [facts.rewrite(each) for each in node.inputs]
        leaving = [facts.given(test) for test, _, _ in _sides(node)] or [facts] * len(node.exits)
        for index, facts in enumerate(leaving):
            following = node.exits[index] = _bypass(node.exits[index], facts)
            if following:
                arriving[following] = (
                    arriving[following].shared_with(facts) if following in arriving else facts
                )


def _bypass(node: Node | None, facts: _Facts) -> Node | None:
    while isinstance(node, Branch):
        outcome = facts.rewrite(node.inputs[0])
        if not outcome.is_constant and node.exits[0] is not node.exits[1]:
            break
        node = node.exits[outcome != TRUE]
    return node
