"""Simplifies expressions by following where each bit comes from, and whether anything wants it."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from typing import TypeVar

from p4pf.p4src.optimizer.expressions import (
    ALL,
    FALSE,
    TRUE,
    ZERO,
    Expr,
    apply,
    conjunction,
    constant,
    masked,
    moved,
    negated,
    ones,
    shifted,
)

Key = TypeVar("Key")
Bits = Mapping[Expr, int]  # a mask for each variable, field or register array
SET = (constant(ALL), 0)  # the piece that holds a value's constant bits

_FOLD: dict[str, Callable[..., int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    "~": operator.invert,
    "not": operator.not_,
    "b2d": int,
    **{"==": operator.eq, "<": operator.lt},
}


def union(parts: Iterable[Mapping[Key, int]]) -> dict[Key, int]:
    whole: dict[Key, int] = {}
    for part in parts:
        whole |= {key: whole.get(key, 0) | mask for key, mask in part.items()} if whole else part
    return whole


@cache
def reads(expr: Expr, wanted: int = ALL) -> Bits:
    """What the wanted bits of a value depend on."""
    if expr.op in ("variable", "field", "stack_field", "register_array"):
        return {expr: wanted & expr.mask}
    return union(map(reads, expr.args, _wanted_of_operands(expr, wanted)))


@cache
def pieces(expr: Expr) -> Mapping[tuple[Expr, int], int]:
    """A value as the OR of pieces, each a source that is moved left by some amount and then masked."""
    match expr:
        case Expr("hexstr"):
            parts = {SET: expr.value}
        case Expr("|", sides):
            parts = union(map(pieces, sides))
        case Expr("&", (inner, Expr("hexstr", value=kept))):
            parts = {piece: mask & kept for piece, mask in pieces(inner).items()}
        case Expr("<<" | ">>", (inner, Expr("hexstr", value=count))):
            by = count if expr.op == "<<" else -count
            parts = {
                SET if source.is_constant else (source, at + by): moved(mask, by)
                for (source, at), mask in pieces(inner).items()
            }
        case Expr("b2d", (Expr("not", (Expr("==", (bit, zero)),)),)) if zero == ZERO and _is_one_bit(
            bit.mask
        ):
            return pieces(shifted(bit, 1 - bit.mask.bit_length()))
        case _:
            parts = {(expr, 0): expr.mask}
    return {piece: mask for piece, mask in parts.items() if mask}


def _is_one_bit(mask: int) -> bool:
    return mask > 0 and mask.bit_count() == 1


@cache
def simplify(expr: Expr, wanted: int = ALL) -> Expr:
    """An expression that agrees with `expr` on the bits of `wanted`. The other bits are arbitrary."""
    if expr.args:
        args = tuple(map(simplify, expr.args, _wanted_of_operands(expr, wanted)))
        if expr.op in _FOLD and all(arg.is_constant for arg in args):
            return constant(_FOLD[expr.op](*(arg.value for arg in args)))
        expr = apply(expr.op, *args)
    if expr.mask & wanted == 0:
        return ZERO
    shorter = _shorter_test(expr) or _shorter_number(expr, wanted)
    return expr if shorter == expr else simplify(shorter, wanted)


def _wanted_of_operands(expr: Expr, wanted: int) -> list[int]:
    match expr:
        case Expr("&", (_, Expr("hexstr", value=mask))):
            return [wanted & mask, ALL]
        case Expr("&" | "|" | "^" | "~"):
            return [wanted, wanted]
        case Expr("?"):
            return [ALL, wanted, wanted]
        case Expr("<<" | ">>", (_, Expr("hexstr", value=count))):
            return [moved(wanted, -count if expr.op == "<<" else count), ALL]
        case Expr("+" | "-" | "*" | "<<") if wanted >= 0:
            # Carries only travel upwards.
            below = ones(wanted.bit_length())
            return [below, ALL if expr.op == "<<" else below]
    return [ALL] * len(expr.args)


def _shorter_number(expr: Expr, wanted: int) -> Expr:
    match expr:
        case Expr("&" | "^" | "+" as op, (Expr("hexstr") as number, other)):
            return apply(op, other, number)
        case Expr("^" | "+" | "-", (left, right)) if right == ZERO:
            return left
        case Expr("<<" | ">>" as op, (Expr(inner, (word, first)), second)) if inner == op:
            if not first.is_constant and not second.is_constant:
                return apply(op, word, apply("+", first, second))
        case Expr("?", (test, yes, no)) if (yes, no) == (constant(1), ZERO):
            return apply("b2d", test)
        case Expr("?", (test, yes, no)) if test.is_constant or yes == no:
            return no if test == FALSE else yes
        case Expr("?", (Expr("not", (test,)), yes, no)):
            return apply("?", test, no, yes)
    # Neighboring slices of one source have become one piece.
    always = pieces(expr).get(SET, 0)
    terms = [constant(always)] if always & wanted else []
    wanted &= ~always
    for (source, by), mask in pieces(expr).items():
        if mask & wanted:
            term = shifted(source, by)
            terms.append(masked(term, mask) if term.mask & wanted & ~mask else term)
    joined = reduce(lambda left, right: apply("|", left, right), terms or [ZERO])
    return joined if joined.cost < expr.cost else expr


def _shorter_test(expr: Expr) -> Expr | None:
    match expr:
        case Expr("not", (Expr("not", (inner,)),)):
            return inner
        case Expr("and", tests):
            return _joined(tests)
        case Expr("==" | "<", (left, right)) if left == right:
            return constant(expr.op == "==")
        case Expr("<", (left, Expr("hexstr", value=limit))) if 0 <= left.mask < limit:
            return TRUE
        case Expr("==", (Expr("hexstr") as number, other)):
            return apply("==", other, number)
        case Expr("==", (left, Expr("hexstr", value=number))):
            if number & ~left.mask or pieces(left).get(SET, 0) & ~number:
                return FALSE
            if left.op == "b2d":
                return left.args[0] if number else negated(left.args[0])
            if left.op == "^" and number == 0:
                return apply("==", *left.args)
            if (found := mask_test(expr)) and found[1] > 0:
                return _test_of(*found)
    return None


def mask_test(test: Expr) -> tuple[Expr, int, int] | None:
    """A word, a mask and a value, if the test says that `word & mask == value`."""
    match test:
        case Expr("not", (inner,)) if (found := mask_test(inner)) and _is_one_bit(found[1]):
            word, mask, value = found
            return word, mask, value ^ mask
        case Expr("==", (left, right)) if len(pieces(left)) == 1:
            [((word, by), mask)] = pieces(left).items()
            if right.is_constant:
                return None if right.value & ~mask else (word, moved(mask, -by), moved(right.value, -by))
            if list(pieces(right).values()) == [mask]:
                [(other, other_by)] = pieces(right)
                top = max(by, other_by)
                return (
                    apply("^", shifted(word, by - top), shifted(other, other_by - top)),
                    moved(mask, -top),
                    0,
                )
    return None


def _test_of(word: Expr, mask: int, value: int) -> Expr:
    if value and _is_one_bit(mask):
        return negated(_test_of(word, mask, 0))
    return apply("==", masked(word, mask), constant(value))


def _joined(tests: Iterable[Expr]) -> Expr:
    """A conjunction with one test for each word."""
    kept: dict[Expr, Expr] = {}
    masks: dict[Expr, tuple[int, int]] = {}
    for test in (part for each in tests for part in (each.args if each.op == "and" else [each])):
        if test == FALSE or negated(test) in kept:
            return FALSE
        if found := mask_test(test):
            word, mask, value = found
            other_mask, other_value = masks.get(word, (0, 0))
            if (value ^ other_value) & mask & other_mask:
                return FALSE
            masks[word] = mask | other_mask, value | other_value
            kept[word] = _test_of(word, *masks[word]) if other_mask else test
        elif test != TRUE:
            kept[test] = test
    return conjunction(*kept.values())
