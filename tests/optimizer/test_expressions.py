"""A simplified expression keeps its value on the bits that are wanted, through JSON and back."""

import operator
import random

import pytest

from p4pf.p4src.optimizer.expressions import ALL, Expr, apply, constant, from_json, ones, simplify, to_json

FIELDS = {
    ("m", f"f{width}"): Expr("field", value=("m", f"f{width}"), mask=ones(width)) for width in (1, 4, 8, 16)
}
NUMERIC = {"+": operator.add, "-": operator.sub, "&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPARING = {"==": operator.eq, "<": operator.lt, ">=": operator.ge}
MEANING = {
    **NUMERIC,
    **COMPARING,
    **{"*": operator.mul, "<<": operator.lshift, ">>": operator.rshift, "~": operator.invert},
    **{"and": operator.and_, "or": operator.or_, "not": operator.not_, "b2d": int},
    "?": lambda truth, yes, no: yes if truth else no,
}


def value(expr, fields):
    if not expr.args:
        return fields.get(expr, expr.value)
    return MEANING[expr.op](*(value(arg, fields) for arg in expr.args))


def some_constant(rng):
    return constant(rng.choice([0, 1, rng.getrandbits(6), ones(rng.randrange(20)), 1 << rng.randrange(20)]))


def number(rng, depth):
    if depth == 0:
        return rng.choice([*FIELDS.values(), some_constant(rng)])
    inner = number(rng, depth - 1)
    match rng.randrange(8):
        case 0 | 1:
            return apply("&", inner, some_constant(rng))
        case 2 | 3:
            return apply(
                rng.choice(["<<", ">>"]), inner, rng.choice([constant(rng.randrange(6)), FIELDS["m", "f4"]])
            )
        case 4:
            return apply("?", truth(rng, depth - 1), inner, number(rng, depth - 1))
        case 5:
            return rng.choice([apply("~", inner), apply("b2d", truth(rng, depth - 1))])
    return apply(rng.choice([*NUMERIC, "*"]), inner, number(rng, rng.randrange(depth)))


def truth(rng, depth):
    match rng.randrange(5) if depth else 0:
        case 1:
            return apply("not", truth(rng, depth - 1))
        case 2:
            return apply(rng.choice(["and", "or"]), truth(rng, depth - 1), truth(rng, depth - 1))
    return apply(rng.choice([*COMPARING, "=="]), number(rng, depth), some_constant(rng))


@pytest.mark.parametrize("make", [number, truth])
def test_the_value_is_kept(make):
    rng = random.Random(1)
    for _ in range(4000):
        expr = make(rng, rng.randrange(1, 5))
        wanted = rng.choice([ALL, some_constant(rng).value]) if make is number else ALL
        shorter = from_json(to_json(simplify(expr, wanted)), FIELDS)
        for _ in range(6):
            fields = {each: rng.choice([0, ALL, rng.getrandbits(16)]) & each.mask for each in FIELDS.values()}
            assert value(shorter, fields) & wanted == value(expr, fields) & wanted, expr


def test_a_slice_is_tested_with_one_mask():
    field = FIELDS["m", "f16"]
    sliced = apply("&", apply("&", apply(">>", field, constant(4)), constant(0xFFFF)), constant(0xF))
    assert simplify(apply("==", sliced, constant(3))) == apply(
        "==", apply("&", field, constant(0xF0)), constant(0x30)
    )
