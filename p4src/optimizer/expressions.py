"""BMv2's expressions, which compute with unbounded signed integers, and their simplification."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]
ALL = -1  # as a mask: every bit, the sign included


@dataclass(frozen=True)
class Expr:
    op: str  # an operator, or for a leaf its JSON type
    args: tuple[Expr, ...] = ()
    value: Any = None
    mask: int = ALL  # the bits that a leaf may have set

    @property
    def is_constant(self) -> bool:
        return self.op in ("hexstr", "bool")

    def fields(self) -> Iterator[Expr]:
        if self.op == "field":
            yield self
        for arg in self.args:
            yield from arg.fields()

    def substitute(self, known: Mapping[Expr, Expr]) -> Expr:
        return known.get(self) or replace(self, args=tuple(arg.substitute(known) for arg in self.args))


def ones(width: int) -> int:
    return (1 << width) - 1


def constant(value: int) -> Expr:
    return Expr("bool" if isinstance(value, bool) else "hexstr", value=value, mask=int(value))


def apply(op: str, *args: Expr) -> Expr:
    return Expr(op, args)


ZERO, TRUE, FALSE = constant(0), constant(True), constant(False)

_FOLD: dict[str, Callable[..., int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    "not": operator.not_,
    "b2d": int,
    **{"==": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
}


def from_json(node: Json, fields: Mapping[tuple[str, ...], Expr], params: Sequence[int] = ()) -> Expr:
    """`params` has the mask of each parameter of the action."""
    while node.get("type") == "expression":
        node = node["value"]
    if "op" in node:
        args = [from_json(node[side], fields, params) for side in ("cond", "left", "right") if node.get(side)]
        # One form for each test, so that what is known of it also decides its opposite.
        if node["op"] in ("d2b", "!="):
            return apply("not", apply("==", *[*args, ZERO][:2]))
        return apply(node["op"], *args)
    match node["type"], node["value"]:
        case "field", name:
            return fields[tuple(name)]
        case "hexstr", text:
            return constant(int(text, 16))
        case "bool", truth:
            return constant(bool(truth))
        case "local" | "runtime_data", place:
            return Expr("local", value=place, mask=params[place])
        case kind, value:
            return Expr(kind, value=tuple(value) if isinstance(value, list) else value)


def cheaper_opposite(test: Expr) -> Expr | None:
    """BMv2 tests for "not zero" without loading a constant."""
    match test:
        case Expr("==", (_, right)) if right == ZERO:
            return apply("not", test)
        case Expr("not", (inner,)) if inner.op != "==":
            return inner
    return None


def to_json(expr: Expr) -> Json:
    if expr.op == "register":
        return {"type": expr.op, "value": [expr.value, to_json(expr.args[0])]}
    if not expr.args:
        value = list(expr.value) if isinstance(expr.value, tuple) else expr.value
        return {"type": expr.op, "value": hex(expr.value) if expr.op == "hexstr" else value}
    # BMv2 evaluates both sides of `and` and `or`, but only one arm of `?`.
    match expr:
        case Expr("and" | "or" as op, (Expr(inner, (first, second)), third)) if inner == op:
            return to_json(apply(op, first, apply(op, second, third)))
        case Expr("and", (left, right)):
            expr = apply("?", left, right, FALSE)
        case Expr("or", (left, right)):
            expr = apply("?", left, TRUE, right)
        case Expr("not", (Expr("==", (left, right)),)):
            expr = apply("d2b", left) if right == ZERO else apply("!=", left, right)
    if expr.op == "?" and (opposite := cheaper_opposite(expr.args[0])):
        expr = apply("?", opposite, expr.args[2], expr.args[1])
    operands = dict(zip(("right", "left", "cond"), map(to_json, reversed(expr.args)), strict=False))
    return {"type": "expression", "value": {"op": expr.op, "left": None, **operands}}


def possible_bits(expr: Expr) -> int:
    """A mask of the bits that may be set. It is negative if the value may be."""
    masks = [possible_bits(arg) for arg in expr.args]
    match expr.op:
        case "&":
            return masks[0] & masks[1]
        case "|" | "^" | "?":
            return masks[-2] | masks[-1]
        case "<<" | ">>" if expr.args[1].is_constant:
            return _FOLD[expr.op](*masks)
        case "+" | "*" if min(masks) >= 0:
            return ones(_FOLD[expr.op](*masks).bit_length())
        case ">>" if masks[0] >= 0:
            return ones(masks[0].bit_length())
        case "b2d":
            return 1
    return expr.mask


def simplify(expr: Expr, wanted: int = ALL) -> Expr:
    """An expression that agrees with `expr` on the bits of `wanted`. The other bits are arbitrary."""
    if not expr.args:
        return expr
    args = tuple(map(simplify, expr.args, _wanted_of_operands(expr, wanted)))
    if expr.op in _FOLD and all(arg.is_constant for arg in args):
        folded = _FOLD[expr.op](*(arg.value for arg in args))
        if folded >= 0:
            return constant(folded)
    expr = apply(expr.op, *args)
    if possible_bits(expr) & wanted == 0:
        return ZERO
    shorter = _shorter_number(expr, wanted) or _shorter_test(expr)
    return simplify(shorter, wanted) if shorter else expr


def _wanted_of_operands(expr: Expr, wanted: int) -> list[int]:
    last = expr.args[-1]
    match expr.op:
        case "&" if last.is_constant:
            return [wanted & last.value, ALL]
        case "&" | "|" | "^" | "~":
            return [wanted, wanted]
        case "?":
            return [ALL, wanted, wanted]
        case "<<" if last.is_constant:
            return [wanted >> last.value, ALL]
        case ">>" if last.is_constant:
            return [wanted << last.value, ALL]
        case "+" | "-" | "*" if wanted >= 0:
            # Carries only travel upwards.
            return [ones(wanted.bit_length())] * 2
    return [ALL] * len(expr.args)


def _shorter_number(expr: Expr, wanted: int) -> Expr | None:
    match expr:
        case Expr("&", (left, Expr("hexstr", value=mask))) if possible_bits(left) & wanted & ~mask == 0:
            return left
        case Expr("?", (test, yes, no)) if (yes, no) == (constant(1), ZERO) and yes.op == "hexstr":
            return apply("b2d", test)
        case Expr("&", (Expr("&", (inner, Expr("hexstr", value=first))), Expr("hexstr", value=second))):
            return apply("&", inner, constant(first & second))
        case Expr("|" | "^", (left, right)) if possible_bits(left) & wanted == 0:
            return right
        case Expr("|" | "^", (left, right)) if possible_bits(right) & wanted == 0:
            return left
        case Expr("+" | "-" | "<<" | ">>", (left, right)) if right == ZERO:
            return left
        case Expr("<<" | ">>", (Expr(op, (inner, Expr("hexstr", value=a))), Expr("hexstr", value=b))):
            return apply(op, inner, constant(a + b)) if op == expr.op else None
        case Expr("?", (Expr("bool", value=truth), yes, no)):
            return yes if truth else no
    return None


def _shorter_test(expr: Expr) -> Expr | None:
    match expr:
        case Expr("not", (Expr("not", (inner,)),)):
            return inner
        case Expr("and" | "or", (Expr("bool") as known, other) | (other, Expr("bool") as known)):
            return other if known.value == (expr.op == "and") else known
        case Expr("==", (left, Expr("hexstr", value=number))):
            return _shorter_equality(left, number)
    return None


def _shorter_equality(left: Expr, number: int) -> Expr | None:
    if number & ~possible_bits(left):
        return FALSE
    match left:
        case Expr("b2d", (truth,)):
            return truth if number else apply("not", truth)
        case Expr("|", (Expr("hexstr", value=bits), _) | (_, Expr("hexstr", value=bits))) if bits & ~number:
            return FALSE
        case Expr("&", (Expr(">>", (inner, Expr("hexstr", value=by))), Expr("hexstr", value=mask))):
            return apply("==", apply("&", inner, constant(mask << by)), constant(number << by))
    return None
