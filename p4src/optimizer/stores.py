"""Computes only the bits that something reads, and moves a value into its readers where that costs less."""

from p4pf.p4src.optimizer.bits import Bits, reads, simplify, union
from p4pf.p4src.optimizer.expressions import ALL, Expr, masked
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, Block, Branch, Statement, entrances, reachable
from p4pf.p4src.optimizer.liveness import Liveness, before
from p4pf.p4src.optimizer.program import Program

_ASSIGNMENT_COST = 6


def remove_stores(program: Program) -> None:
    liveness = Liveness(program)
    for state in program.states.values():
        _shorten(state.statements, liveness.after(state), liveness.after_parser)
    nodes = reachable(program.ingress)
    ways_in = entrances(nodes)
    for node in reversed(nodes):
        following = node.exits[0]
        if isinstance(node, Block) and isinstance(following, Branch) and ways_in[following] == 1:
            # The test takes part as the block's last statement.
            node.statements.append(Statement("test", tuple(following.inputs)))
            _shorten(node.statements, union(liveness.before[each] for each in following.exits), {})
            following.inputs = list(node.statements.pop().operands)
            liveness.before[following] = liveness.after(following)
        else:
            _shorten(node.statements, liveness.after(node), {})
        liveness.before[node] = before(node.statements, liveness.after(node), {})


def _shorten(statements: list[Statement], after: Bits, always: Bits) -> None:
    live = after
    for index in reversed(range(len(statements))):
        statement = statements[index]
        target = statement.target
        # A lookahead can end the parser, even if nothing reads its result.
        is_plain = statement.op in ASSIGNMENTS and statement.operands[1].op != "lookahead"
        if is_plain and target and target.op == "variable" and target not in always:
            statement = statements[index] = statement.rewritten(simplify, live.get(target, 0))
            if target not in live or statement.operands[1] == target:
                del statements[index]
                continue
            if (rest := _inlined(statement, statements[index + 1 :], after)) is not None:
                statements[index:] = rest
                live = before(rest, after, always)
                continue
        live = before([statement], live, always)


def _inlined(statement: Statement, rest: list[Statement], after: Bits) -> list[Statement] | None:
    """The rest of a block with an assignment's value in place of its target, if that is sound and pays."""
    target, value = statement.operands
    if target.mask < 0:
        return None

    def rewrite(expr: Expr, wanted: int = ALL) -> Expr:
        return simplify(expr.substitute({target: masked(value, target.mask)}), wanted)

    changed, saving, inputs = list(rest), _ASSIGNMENT_COST + value.cost, reads(value)
    is_current = True
    for index, each in enumerate(rest):
        if target in each.reads():
            if not is_current or target in each.hashed or each.changes_headers:
                return None
            changed[index] = each.rewritten(rewrite)
            saving += each.cost - changed[index].cost
        if each.target == target:
            break
        is_current = is_current and not each.disturbs(inputs)
    else:
        if target in after:
            return None
    return changed if saving >= 0 else None
