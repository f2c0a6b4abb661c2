"""Unbounded integer expressions, each with the range of values it can take.

BMv2 computes with signed integers of any size and truncates only on assignment. The ranges are what
lets the C use one machine word nearly everywhere. Truth values are the integers 0 and 1.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from p4pf.engine.errors import unsupported

LIMB = 64
MAX_SHIFT = 1 << 16
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def ones(width: int) -> int:
    return (1 << width) - 1


def limbs_for(width: int) -> int:
    return max(1, -(-width // LIMB))


@dataclass(frozen=True, eq=False)
class Value:
    op: str
    low: int
    high: int
    args: tuple["Value", ...] = ()
    code: str = ""  # the C behind an "array" or a "word"
    amount: int = 0  # how far a "shift" moves left

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def magnitude(self) -> int:
        """Every bit from this position up is a copy of the sign."""
        return max((~end if end < 0 else end).bit_length() for end in (self.low, self.high))

    @property
    def limbs(self) -> int:
        return limbs_for(self.magnitude + self.signed)

    def fits(self, width: int) -> bool:
        return not self.signed and self.magnitude <= width


def constant(number: int) -> Value:
    return Value("constant", number, number)


def array(code: str, width: int) -> Value:
    """An unsigned number in a C array of limbs, least significant first."""
    return Value("array", 0, ones(width), code=code)


def word(code: str, width: int = LIMB) -> Value:
    """An unsigned number in a C expression."""
    return Value("word", 0, ones(width), code=f"(u64)({code})")


def bitwise(op: str, left: Value, right: Value) -> Value:
    if left.is_constant and right.is_constant:
        return constant(_BITWISE[op](left.low, right.low))
    if left.is_constant:
        left, right = right, left
    if op == "&" and right.is_constant and not left.signed and ~right.low & ones(left.magnitude) == 0:
        return left
    if op == "&" and (merged := _one_shift(left, right)):
        left = merged
    if op == "&" and not (left.signed and right.signed):
        return Value(op, 0, min(side.high for side in (left, right) if not side.signed), (left, right))
    high = ones(max(left.magnitude, right.magnitude))
    return Value(op, ~high if left.signed or right.signed else 0, high, (left, right))


def _one_shift(value: Value, mask: Value) -> Value | None:
    """Under a mask of low bits, a shift of a shift that was cut to no fewer bits is one shift."""
    if value.op != "<<" or not mask.is_constant or mask.signed or value.args[0].op != "&":
        return None
    inner, kept = value.args[0].args
    if inner.op != "<<" or not kept.is_constant or ~kept.low & ones(mask.magnitude):
        return None
    count = arithmetic("+", inner.args[1], value.args[1])
    return shift("<<", inner.args[0], count) if count.high <= MAX_SHIFT else None


def arithmetic(op: str, left: Value, right: Value) -> Value:
    apply = {"+": operator.add, "-": operator.sub, "*": operator.mul}[op]
    corners = [apply(a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
    return Value(op, min(corners), max(corners), (left, right))


def divide(op: str, left: Value, right: Value) -> Value:
    if not (left.fits(LIMB) and right.fits(LIMB) and right.low > 0):
        raise unsupported(f"`{op}` on signed or wide values, or by a value that may be zero")
    return Value(op, 0, left.high // right.low if op == "/" else right.high - 1, (left, right))


def shifted(value: Value, amount: int) -> Value:
    """Left by a positive amount, right by a negative one."""
    return Value("shift", _move(value.low, amount), _move(value.high, amount), (value,), amount=amount)


def shift(op: str, value: Value, count: Value) -> Value:
    if count.signed or count.high > MAX_SHIFT:
        raise unsupported(f"shift counts that may be negative or above {MAX_SHIFT}")
    sign = 1 if op == "<<" else -1
    if count.is_constant:
        return shifted(value, sign * count.low)
    corners = [_move(end, sign * by) for end in (value.low, value.high) for by in (count.low, count.high)]
    return Value(op, min(corners), max(corners), (value, count))


def _move(number: int, amount: int) -> int:
    return number << amount if amount >= 0 else number >> -amount


def equal(left: Value, right: Value) -> Value:
    return Value("==", 0, 1, (left, right))


def less(left: Value, right: Value) -> Value:
    return Value("<", 0, 1, (left, right))


def negate(truth: Value) -> Value:
    return bitwise("^", truth, constant(1))


def nonzero(value: Value) -> Value:
    return value if value.fits(1) else negate(equal(value, constant(0)))


def choose(truth: Value, yes: Value, no: Value) -> Value:
    return Value("?", min(yes.low, no.low), max(yes.high, no.high), (truth, yes, no))


def truncate(value: Value, width: int) -> Value:
    return bitwise("&", value, constant(ones(width)))


def as_signed(value: Value, width: int) -> Value:
    """The low bits, read as two's complement."""
    sign = constant(1 << (width - 1))
    return arithmetic("-", bitwise("^", truncate(value, width), sign), sign)


def clamp(value: Value, low: int, high: int) -> Value:
    capped = choose(less(constant(high), value), constant(high), value)
    return Value("?", low, high, (less(value, constant(low)), constant(low), capped))


def union(parts: Sequence[Value]) -> Value:
    """The OR of all parts, as a balanced tree so that long lists do not nest deeply."""
    if len(parts) <= 1:
        return parts[0] if parts else constant(0)
    middle = len(parts) // 2
    return bitwise("|", union(parts[:middle]), union(parts[middle:]))


def concatenate(parts: Sequence[tuple[Value, int]]) -> Value:
    """Joins (value, width) pairs, the first one highest."""
    placed, position = [], 0
    for value, width in reversed(parts):
        placed.append(shifted(truncate(value, width), position))
        position += width
    return union(placed)
