"""A simplified expression keeps its value on the bits that are wanted, through JSON and back."""

import random

import pytest
from optimizer_support import Machine, field, ones, op

from p4pf.p4src.optimizer.bits import reads, simplify
from p4pf.p4src.optimizer.expressions import ALL, from_json, leaf, to_json

FIELDS = {("m", f"f{width}"): leaf("field", ("m", f"f{width}"), ones(width)) for width in (1, 4, 8, 16)}
F1, F4, F8, F16 = (field(*name) for name in FIELDS)


def some_constant(rng):
    return rng.choice([0, 1, rng.getrandbits(6), ones(rng.randrange(20)), 1 << rng.randrange(20)])


def number(rng, depth):
    if depth == 0:
        return rng.choice([F1, F4, F8, F16, op("+", some_constant(rng), 0)])
    inner = number(rng, depth - 1)
    match rng.randrange(8):
        case 0 | 1:
            return op("&", inner, some_constant(rng))
        case 2 | 3:
            return op(rng.choice(["<<", ">>"]), inner, rng.choice([rng.randrange(6), rng.randrange(6), F4]))
        case 4:
            return op("?", truth(rng, depth - 1), inner, number(rng, depth - 1))
        case 5:
            return rng.choice([op("~", inner), op("b2d", truth(rng, depth - 1))])
    return op(rng.choice("+-*&^|||"), inner, number(rng, rng.randrange(depth)))


def truth(rng, depth):
    match rng.randrange(7) if depth else 0:
        case 1:
            return op("not", truth(rng, depth - 1))
        case 2 | 3:
            return op(
                rng.choice(["and", "or", "and", "or", "==", "!="]),
                truth(rng, depth - 1),
                truth(rng, depth - 1),
            )
        case 4:
            return rng.choice(
                [op("d2b", number(rng, depth)), op("?", *(truth(rng, depth - 1) for _ in range(3)))]
            )
    other = rng.choice([some_constant(rng), some_constant(rng), number(rng, depth)])
    return op(rng.choice(["==", "==", "==", "!=", "<", ">", "<=", ">="]), number(rng, depth), other)


@pytest.mark.parametrize("make", [number, truth])
def test_the_value_is_kept_and_rests_on_the_bits_that_are_said_to_be_read(make):
    rng = random.Random(1)
    for _ in range(3000):
        expr = make(rng, rng.randrange(1, 5))
        wanted = rng.choice([ALL, some_constant(rng)]) if make is number else ALL
        shorter = simplify(from_json(expr, FIELDS), wanted)
        written, read = to_json(shorter), reads(shorter, wanted)
        for _ in range(6):
            fields = {name: rng.choice([0, ALL, rng.getrandbits(16)]) & f.mask for name, f in FIELDS.items()}
            others = {name: fields[name] ^ f.mask & ~read.get(f, 0) for name, f in FIELDS.items()}
            assert Machine(others).value(written) & wanted == Machine(fields).value(expr) & wanted, expr


def part(word, low, width):
    return op("&", op("&", op(">>", word, low), 0xFFFF), ones(width))


def flag(position):
    return op("==", part(F16, position, 1), 1)


@pytest.mark.parametrize(
    ("long", "short"),
    [
        (op("==", part(F16, 4, 4), 3), op("==", op("&", F16, 0xF0), 0x30)),
        (op("and", flag(3), op("not", flag(1))), op("==", op("&", F16, 0xA), 8)),
        (op("or", flag(3), flag(1)), op("d2b", op("&", F16, 0xA))),
        (op("|", op("<<", op("b2d", flag(15)), 15), part(F16, 0, 15)), F16),
        (
            op("and", *(op("==", part(F16, 8 + low, 4), part(F8, low, 4)) for low in (0, 4))),
            op("==", op(">>", F16, 8), F8),
        ),
    ],
)
def test_slices_of_one_word_take_one_operation(long, short):
    assert simplify(from_json(long, FIELDS)).cost <= from_json(short, FIELDS).cost
