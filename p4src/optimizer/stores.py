"""Drops each assignment that nothing reads, and moves one that is read once into its reader."""

from __future__ import annotations

from collections.abc import Iterable

from p4pf.p4src.optimizer.expressions import Expr, apply, constant
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, Block, Branch, Program, Statement
from p4pf.p4src.optimizer.liveness import Liveness


def remove_stores(program: Program) -> None:
    liveness = Liveness(program)
    entrances = program.ingress.entrances()
    for node in program.ingress.nodes():
        if not isinstance(node, Block):
            continue
        following = node.exits[0]
        if isinstance(following, Branch) and entrances[following] == 1:
            # The test takes part as the block's last statement.
            node.statements.append(Statement("test", (following.condition,)))
            _shorten(node.statements, liveness.after(following), program.variables)
            following.condition = node.statements.pop().operands[0]
        else:
            _shorten(node.statements, liveness.after(node), program.variables)
    for statements, after in liveness.parser_bodies:
        _shorten(statements, after, program.variables - liveness.after_parser)


def _shorten(statements: list[Statement], after: set[Expr], movable: set[Expr]) -> None:
    for index in reversed(range(len(statements))):
        statement = statements[index]
        if statement.op not in ASSIGNMENTS:
            continue
        target, value = statement.operands
        if target not in movable or target.mask < 0 or value.op == "lookahead":
            continue
        readers, overwritten = _readers(statements, index + 1, target) if value != target else ([], True)
        if (target in after and not overwritten) or len(readers) > 1:
            continue
        if readers:
            reader, between = statements[readers[0]], statements[index + 1 : readers[0]]
            if target in reader.hashed or reader.changes_headers or _disturbs(between, value):
                continue
            statements[readers[0]] = reader.substitute({target: apply("&", value, constant(target.mask))})
        del statements[index]


def _readers(statements: list[Statement], start: int, field: Expr) -> tuple[list[int], bool]:
    """A statement's index for each read of the field's present value, and whether a write ends that value."""
    readers: list[int] = []
    for index, statement in enumerate(statements[start:], start):
        readers += [index] * statement.reads().count(field)
        if statement.target == field:
            return readers, True
    return readers, False


def _disturbs(statements: Iterable[Statement], value: Expr) -> bool:
    return any(each.changes_headers or each.target in set(value.fields()) for each in statements)
