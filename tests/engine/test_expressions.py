"""Random expressions against Python's integers. On BMv2, this checks the model itself."""

import operator
import os
import random

import pytest
from engine_support import assign, field, number, operation, pack, program, unpack
from tiers import seeds

WIDTHS = (1, 7, 8, 32, 63, 64, 65, 127, 128, 129, 200, 520)
INPUTS = [(f"u{w}", w) for w in WIDTHS] + [(f"s{w}", w, True) for w in (8, 64, 65)]
ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
}  # fmt: skip
COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}


def wrap(value, width):
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


CASTS = {
    "two_comp_mod": wrap,
    "usat_cast": lambda value, width: min(max(value, 0), (1 << width) - 1),
    "sat_cast": lambda value, width: min(max(value, -(1 << width - 1)), (1 << width - 1) - 1),
}


def awkward(rng, width):
    """Favours the values where carries and signs change."""
    bit = 1 << rng.randrange(width + 1)
    return rng.choice([0, 1, -1, bit, bit - 1, -bit, rng.getrandbits(width), rng.getrandbits(width)]) % (
        1 << width
    )


def literal(value):
    return number(value), lambda _: value


def variable(name, width, signed=False):
    return field("h", name), lambda inputs: wrap(inputs[name], width) if signed else inputs[name]


def combine(op, function, left, right):
    return operation(op, left[0], right[0]), lambda inputs: function(left[1](inputs), right[1](inputs))


def unary(op, function, operand):
    return operation(op, None, operand[0]), lambda inputs: function(operand[1](inputs))


def truth(rng, depth):
    match rng.choice(["compare", "compare", "compare", "d2b", "not", "and", "or"] if depth > 0 else ["d2b"]):
        case "compare":
            op = rng.choice(list(COMPARISONS))
            return combine(op, COMPARISONS[op], integer(rng, depth - 1), integer(rng, depth - 1))
        case "d2b":
            return unary("d2b", bool, integer(rng, depth - 1))
        case "not":
            return unary("not", operator.not_, truth(rng, depth - 1))
        case op:
            function = operator.and_ if op == "and" else operator.or_
            return combine(op, function, truth(rng, depth - 1), truth(rng, depth - 1))


def integer(rng, depth):
    """A JSON expression, and a function that computes it from the input fields."""
    if depth <= 0:
        constant = rng.choice([1, 1, -1]) * awkward(rng, rng.choice(WIDTHS))
        return variable(*rng.choice(INPUTS)) if rng.random() < 0.8 else literal(constant)
    inner = integer(rng, depth - rng.choice([1, 1, 2]))
    op = rng.choice([*ARITHMETIC, *ARITHMETIC, *SHIFTS, *SHIFTS, *CASTS, "mask", "mask", "~", "?", "b2d"])
    if op in ARITHMETIC:
        return combine(op, ARITHMETIC[op], inner, integer(rng, depth - rng.choice([1, 2])))
    if op in SHIFTS:
        count = rng.choice([variable("u8", 8), literal(rng.randrange(200)), literal(64)])
        return combine(op, SHIFTS[op], inner, count)
    if op in CASTS:
        return combine(op, CASTS[op], inner, literal(rng.choice(WIDTHS[1:])))
    if op == "mask":
        mask = ((1 << rng.choice(WIDTHS)) - 1) << rng.choice([0, 0, 5, 64, 100])
        return combine("&", operator.and_, inner, literal(mask))
    if op == "~":
        return unary("~", operator.invert, inner)
    if op == "b2d":
        return unary("b2d", int, truth(rng, depth))
    condition, other = truth(rng, depth - 1), integer(rng, depth - 1)
    node = operation("?", inner[0], other[0], cond=condition[0])
    return node, lambda inputs: inner[1](inputs) if condition[1](inputs) else other[1](inputs)


@pytest.mark.parametrize("seed", seeds(int(os.environ.get("P4PF_ENGINE_SEEDS", "2")), quick=1))
def test_random_expressions_agree_with_python(client, seed):
    rng = random.Random(seed)
    outputs = [(f"out{index}", rng.choice(WIDTHS)) for index in range(120)]
    # The last few overwrite inputs, which their own expressions may read.
    targets = outputs + [item for item in INPUTS if item[1] > 64 and len(item) == 2]
    expressions = [(name, width, *integer(rng, rng.randint(1, 4))) for name, width in targets]
    fields = INPUTS + outputs
    client.load(*program(fields, [assign(field("h", name), node) for name, _, node, _ in expressions]))
    for _ in range(100):
        state = {name: awkward(rng, width) for name, width, *_ in INPUTS}
        got = unpack(fields, client.exchange(pack(fields, state)))
        for name, width, node, compute in expressions:
            expected = compute(state) % (1 << width)
            assert got[name] == expected, (node, state)
            state[name] = expected


def test_lowest_set_bit_and_slice_update_of_the_widest_field(client):
    fields = [("v", 2048), ("lowest", 2048), ("byte", 8)]
    v = field("h", "v")
    kept = operation("&", v, number((1 << 2048) - 1 - (0xFF << 1020)))
    statements = [
        assign(field("h", "lowest"), operation("&", v, operation("-", number(0), v))),
        assign(v, operation("|", kept, operation("<<", field("h", "byte"), number(1020)))),
    ]
    client.load(*program(fields, statements))
    rng = random.Random(1)
    for position in (0, 63, 64, 1023, 2047, 2048):
        value = ((rng.getrandbits(2048) | 1) << position) % (1 << 2048)
        got = unpack(fields, client.exchange(pack(fields, {"v": value, "byte": 0xA5})))
        assert got["lowest"] == value & -value
        assert got["v"] == value & ~(0xFF << 1020) | 0xA5 << 1020


@pytest.mark.parametrize("width", [520, 2048])
def test_whole_wide_fields_are_combined_and_tested_for_zero(client, width):
    names = {"&": "and", "|": "or", "^": "a"}
    fields = [(name, width) for name in ("b", *names.values())] + [("empty", 1)]
    a, b = field("h", "a"), field("h", "b")
    statements = [assign(field("h", name), operation(op, a, b)) for op, name in names.items()]
    statements.append(assign(field("h", "empty"), operation("b2d", None, operation("==", a, number(0)))))
    client.load(*program(fields, statements))
    rng = random.Random(width)
    for difference in [0, rng.getrandbits(width), *(1 << bit for bit in range(7, width, 64))]:
        first = rng.getrandbits(width)
        got = unpack(fields, client.exchange(pack(fields, {"a": first, "b": first ^ difference})))
        assert (got["and"], got["or"]) == (first & ~difference, first | difference)
        assert (got["a"], got["empty"]) == (difference, difference == 0)
