"""BMv2's expressions, which compute with unbounded signed integers, and their JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

Json = dict[str, Any]
ALL = -1  # as a mask: every bit, the sign included
_TESTS = ("bool", "not", "and", "==", "<")


@dataclass(frozen=True, eq=False)
class Expr:
    """Made only by `leaf` and `apply`, so equal expressions are one object."""

    op: str  # an operator, or a leaf's JSON type; but a field of the program's own metadata is a "variable"
    args: tuple[Expr, ...]
    value: Any
    mask: int  # the bits that may be set: negative if the value may be
    cost: int = field(repr=False)  # roughly, in steps of BMv2's interpreter

    @property
    def is_constant(self) -> bool:
        return self.op in ("hexstr", "bool")

    @property
    def is_test(self) -> bool:
        return self.args[1].is_test if self.op == "?" else self.op in _TESTS

    def substitute(self, known: Mapping[Expr, Expr]) -> Expr:
        if self in known or not self.args:
            return known.get(self, self)
        return apply(self.op, *(arg.substitute(known) for arg in self.args))


@cache
def leaf(op: str, value: Any, mask: int, /) -> Expr:
    return Expr(op, (), value, mask, 1)


@cache
def apply(op: str, *args: Expr) -> Expr:
    own = {"not": 0, "and": len(args), "register": -1}.get(op, 1 if op in _TESTS else 2)
    return Expr(op, args, None, _possible_bits(op, args), own + sum(arg.cost for arg in args))


def ones(width: int) -> int:
    return (1 << width) - 1


def moved(bits: int, by: int) -> int:
    """Left by a positive amount, right by a negative one."""
    return bits << by if by >= 0 else bits >> -by


def constant(value: int) -> Expr:
    return leaf("bool", value, ALL) if isinstance(value, bool) else leaf("hexstr", value, value)


ZERO, TRUE, FALSE = constant(0), constant(True), constant(False)


def shifted(expr: Expr, by: int) -> Expr:
    return apply("<<" if by > 0 else ">>", expr, constant(abs(by))) if by else expr


def masked(expr: Expr, mask: int) -> Expr:
    return apply("&", expr, constant(mask)) if expr.mask & ~mask else expr


def negated(test: Expr) -> Expr:
    return test.args[0] if test.op == "not" else apply("not", test)


def _possible_bits(op: str, args: tuple[Expr, ...]) -> int:
    first, last = args[0].mask, args[-1].mask
    match op:
        case "&":
            return first & last
        case "|" | "^" | "?":
            return args[-2].mask | last
        case "<<" | ">>" if args[1].is_constant:
            return moved(first, last if op == "<<" else -last)
        case "+" | "*" if min(first, last) >= 0:
            return ones((first + last if op == "+" else first * last).bit_length())
        case ">>" if first >= 0:
            return ones(first.bit_length())
        case "register":
            return first
    return 1 if op == "b2d" else ALL


def from_json(node: Json, named: Mapping[Any, Expr]) -> Expr:
    """`named` has the fields and registers by name, and the action's parameters by position."""
    while node.get("type") == "expression":
        node = node["value"]
    if "op" in node:
        args = (from_json(node[side], named) for side in ("cond", "left", "right") if node.get(side))
        return _normal(node["op"], *args)
    value = tuple(node["value"]) if isinstance(node["value"], list) else node["value"]
    match node["type"]:
        case "field" | "register_array" | "local" | "runtime_data":
            return named[value]
        case "hexstr":
            return constant(int(node["value"], 16))
        case "bool":
            return constant(bool(value))
    return leaf(node["type"], value, ALL)


def _normal(op: str, *args: Expr) -> Expr:
    """One form for each test, so that what is known of it also decides its opposite."""
    match op:
        case "d2b" | "!=":
            return negated(_normal("==", *(*args, ZERO)[:2]))
        case "==" if args[0].is_test:
            return apply("==", *(apply("b2d", arg) for arg in args))
        case "or":
            return negated(apply("and", *map(negated, args)))
        case ">":
            return apply("<", *reversed(args))
        case ">=" | "<=":
            return negated(_normal("<" if op == ">=" else ">", *args))
    return apply(op, *args)


def is_better_negated(test: Expr) -> bool:
    """BMv2 tests for "not zero" without loading a constant."""
    return test.op == "==" and test.args[1] == ZERO


def to_json(expr: Expr) -> Json:
    match expr:
        case Expr("register", (array, index)):
            return {"type": "register", "value": [array.value, to_json(index)]}
        case Expr("hexstr"):
            return {"type": "hexstr", "value": hex(expr.value)}
        case Expr("local", value=(_, position)):
            return {"type": "local", "value": position}
        case Expr("variable", value=name):
            return {"type": "field", "value": list(name)}
        case Expr(op, (), value):
            return {"type": op, "value": list(value) if isinstance(value, tuple) else value}
        case Expr("not", (Expr("not", (inner,)),)):
            return to_json(inner)
        # BMv2 evaluates both sides of its `and`, but only one arm of `?`.
        case Expr("and", (first, *rest)):
            return to_json(apply("?", first, conjunction(*rest), FALSE))
        case Expr("not", (Expr("and", (first, *rest)),)):
            return to_json(apply("?", first, negated(conjunction(*rest)), TRUE))
        case Expr("?", (test, yes, no)) if is_better_negated(test):
            expr = apply("?", negated(test), no, yes)
        case Expr("not", (Expr("==", (left, right)),)):
            expr = apply("d2b", left) if right == ZERO else apply("!=", left, right)
        case Expr("not", (Expr("<", sides),)):
            expr = apply(">=", *sides)
    operands = dict(zip(("right", "left", "cond"), map(to_json, reversed(expr.args)), strict=False))
    return {"type": "expression", "value": {"op": expr.op, "left": None, **operands}}


def conjunction(*tests: Expr) -> Expr:
    return apply("and", *tests) if len(tests) > 1 else tests[0] if tests else TRUE
