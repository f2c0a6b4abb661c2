"""Lowers values to C statements on 64-bit words.

Everything rests on one question: what are bits [offset, offset + count) of this value? Shifts and masks
only change the question, so a slice of a 2,048-bit field reads one or two limbs. Only carries need the
whole number.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from p4pf.engine.translate import values
from p4pf.engine.translate.values import LIMB, Value, limbs_for, ones

Word = int | str  # a known number, or a C expression of type u64
_WIDE = {"+": "wide_add", "-": "wide_subtract", "*": "wide_multiply"}
_WIDE_BITWISE = {"&": "wide_and", "|": "wide_or", "^": "wide_xor"}
_IN_REGISTERS = 3  # limbs. More would spill onto eBPF's stack
_LONG = 8  # from this many limbs up, a vector loop beats a statement for each limb


def text(word: Word) -> str:
    return word if isinstance(word, str) else f"{word:#x}ull"


def _left(word: Word, by: int) -> Word:
    if isinstance(word, int):
        return (word << by) & ones(LIMB)
    return f"({word} << {by})" if by else word


def _right(word: Word, by: int) -> Word:
    if isinstance(word, int):
        return word >> by
    return f"({word} >> {by})" if by else word


def _combine(op: str, left: Word, right: Word) -> Word:
    if left == 0 or right == 0:
        return 0 if op == "&" else left or right
    return f"({text(left)} {op} {text(right)})"


def _array_bits(code: str, value: Value, offset: int, count: int) -> Word:
    def limb(index: int) -> Word:
        if index < value.limbs:
            return f"{code}[{index}]"
        return f"sign_of({code}[{value.limbs - 1}])" if value.signed else 0

    index, skip = divmod(offset, LIMB)
    upper = _left(limb(index + 1), LIMB - skip) if skip + count > LIMB else 0
    return _combine("|", _right(limb(index), skip), upper)


def _is_array(value: Value, limbs: int) -> bool:
    return value.op == "array" and value.limbs == limbs


def _may_read(word: Word, target: str) -> bool:
    """A field or a variable has one name. A register's cell, or an element of a stack, may have others."""
    if isinstance(word, int):
        return False
    return target in word or not target.startswith(("p->h", "p->meta.", "r->"))


class Block:
    """The body of one C function."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 1
        self.weight = 0  # roughly, how many eBPF instructions it makes
        self._names = 0
        self._scratch = 0  # limbs of temporary arrays since the last label
        self._computed: dict[Value, str] = {}
        self._wide: dict[Value, tuple[str, int]] = {}  # an array, and how many of the low limbs it holds

    def function(self, signature: str) -> str:
        return "\n".join([signature, "{", *self._lines, "}", ""])

    def line(self, code: str) -> None:
        """Adds a statement. It may change any field, so nothing computed earlier is reused."""
        self._declare(code)
        self._computed.clear()
        self._wide.clear()

    def prepend(self, code: str) -> None:
        self._lines.insert(0, f"    {code}")

    def label(self, name: str) -> None:
        """No temporary may live across it."""
        self.line(f"{name}: UNUSED; BARRIER;")
        self._scratch = 0

    @contextmanager
    def nested(self, opening: str = "") -> Iterator[None]:
        self.line(f"{opening} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def name(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def bind(self, word: Word) -> str:
        name = self.name()
        self._declare(f"UNUSED const u64 {name} = {text(word)};")
        return name

    def pointer(self, code: str) -> str:
        name = self.name()
        self._declare(f"UNUSED u64 *{name} = {code};")
        return name

    def array(self, count: int, words: Sequence[Word] = ()) -> str:
        """A temporary array. eBPF has too small a stack for these, and keeps them at an offset elsewhere."""
        name = self.name()
        self._declare(f"SCRATCH({name}, {count}, {self._scratch});")
        self._scratch += count
        for index, word in enumerate(words):
            self._declare(f"{name}[{index}] = {text(word)};{' BARRIER;' * (count > _IN_REGISTERS)}")
        return name

    def scalar(self, value: Value, width: int = LIMB) -> str:
        """C for the low bits of a value, at most 64."""
        return text(self.bits(values.truncate(value, width) if width < LIMB else value, 0))

    def limbs(self, value: Value, count: int) -> str:
        """C for an array that holds the low limbs of a value."""
        if value.op == "array" and count <= value.limbs:
            return value.code
        return self.array(count, self._words(value, count))

    def condition(self, truth: Value) -> str:
        """C to branch on. In eBPF a comparison is cheaper as a jump than as a number."""
        if truth.op == "^" and truth.args[1].low == truth.args[1].high == 1 and truth.args[0].fits(1):
            return f"!{self.condition(truth.args[0])}"
        if truth.op in ("==", "<") and not truth.is_constant and all(side.fits(LIMB) for side in truth.args):
            left, right = map(self.scalar, truth.args)
            return f"{'same' if truth.op == '==' else 'less'}({left}, {right})"
        if truth.op == "==":
            return f"same({text(self._difference(*truth.args))}, 0)"
        return f"!same({self.scalar(truth)}, 0)"

    def store(self, target: str, width: int, value: Value) -> None:
        """Assigns to an array of limbs, skipping those that keep their value."""
        value = values.truncate(value, width)
        count = limbs_for(width)
        self.weight += 2 * count
        if _is_array(value, count) and count > 2:
            self.line(f"wide_copy({target}, {value.code}, {count});")
        elif count >= _LONG and value.op in _WIDE_BITWISE and all(_is_array(a, count) for a in value.args):
            left, right = value.args
            self.line(f"{_WIDE_BITWISE[value.op]}({target}, {left.code}, {right.code}, {count});")
        else:
            self._store_limbs(target, count, value)

    def _words(self, value: Value, count: int) -> list[Word]:
        """The highest is asked for first, so that a wide result is computed once."""
        return [self.bits(value, LIMB * index) for index in reversed(range(count))][::-1]

    def _store_limbs(self, target: str, count: int, value: Value) -> None:
        words = {f"{target}[{index}]": word for index, word in enumerate(self._words(value, count))}
        changed = {limb: word for limb, word in words.items() if word != limb}
        if any(_may_read(word, target) for word in list(changed.values())[1:]):
            held = self.array(len(changed), list(changed.values()))
            changed = {limb: f"{held}[{index}]" for index, limb in enumerate(changed)}
        for limb, word in changed.items():
            self.line(f"{limb} = {text(word)};{' BARRIER;' * (count > _IN_REGISTERS)}")

    def serialize(self, cursor: str, parts: Sequence[tuple[Value, int]]) -> None:
        """Writes (value, width) pairs at a byte pointer and advances it. Zeros fill the last byte."""
        width = sum(width for _, width in parts)
        size = -(-width // 8)
        whole = values.shifted(values.concatenate(parts), 8 * size - width)
        for start in range(0, size, 8):
            count = min(8, size - start)
            word = self.bits(whole, 8 * (size - start - count), 8 * count)
            self.line(f"store_be({cursor} + {start}, {count}, {text(word)});")
        self.line(f"{cursor} += {size};")

    def bits(self, value: Value, offset: int, count: int = LIMB) -> Word:
        """A word whose low `count` bits are the value's from `offset` on. The bits above are arbitrary."""
        if offset + count <= 0 or (not value.signed and offset >= value.magnitude):
            return 0
        if offset < 0:
            return _left(self.bits(value, 0, count + offset), -offset)
        if value.is_constant:
            return (value.low >> offset) & ones(count)
        match value.op:
            case "array":
                return _array_bits(value.code, value, offset, count)
            case "word":
                return _right(value.code, offset)
            case "shift":
                return self.bits(value.args[0], offset - value.amount, count)
            case "&" | "|" | "^":
                return self._bitwise(value, offset, count)
            case "<<" | ">>" if value.fits(LIMB) and value.args[0].fits(LIMB) and value.args[1].high < LIMB:
                word, by = map(self.scalar, value.args)
                return _right(f"({word} {value.op} {by})", offset)
            case "<<" | ">>":
                return self._wide_bits(value, offset, count)
            case "==" | "<":
                return self._comparison(value)
            case "?":
                truth, yes, no = value.args
                arms = [text(self.bits(arm, offset, count)) for arm in (yes, no)]
                return f"pick({self.scalar(truth)}, {arms[0]}, {arms[1]})"
            case _:
                return self._arithmetic(value, offset, count)

    def _declare(self, code: str) -> None:
        self.weight += code.count("[") + 2 * code.count("(")
        self._lines.append("    " * self._depth + code)

    def _bitwise(self, value: Value, offset: int, count: int) -> Word:
        left, right = value.args
        second = self.bits(right, offset, count)
        if value.op == "&" and isinstance(second, int):
            second &= ones(count)
            if second == 0:
                return 0
            if second == ones(count):
                return self.bits(left, offset, count)
            count = second.bit_length()
        return _combine(value.op, self.bits(left, offset, count), second)

    def _arithmetic(self, value: Value, offset: int, count: int) -> Word:
        if value.limbs > 1 and offset + count > LIMB:
            return self._wide_bits(value, offset, count)
        needed = LIMB if value.op in "/%" else min(LIMB, offset + count)
        left, right = (text(self.bits(side, 0, needed)) for side in value.args)
        result = f"({left} {value.op} {right})"
        if value.signed and offset + count > LIMB:
            return f"(u64)((i64){result} >> {min(offset, LIMB - 1)})"
        return _right(result, offset)

    def _wide_result(self, value: Value, limbs: int) -> str:
        """An array with at least these low limbs. Carries only travel upwards, so the rest can wait."""
        if self._wide.get(value, ("", 0))[1] < limbs:
            left, right = value.args
            name = self.array(limbs)
            self.weight += limbs * (16 * limbs if value.op == "*" else 10)
            if value.op in _WIDE:
                operands = ", ".join(self.limbs(side, limbs) for side in value.args)
                self._declare(f"{_WIDE[value.op]}({name}, {operands}, {limbs});")
            else:
                size = min(limbs, left.limbs) if value.op == "<<" else left.limbs
                sign = f"sign_of({text(self.bits(left, LIMB * (size - 1)))})" if left.signed else 0
                below = min(limbs + 1, limbs_for(right.high)) if value.op == "<<" else 0
                above = limbs + 1 - (size if value.op == "<<" else 0)
                words = [*[0] * below, *self._words(left, size), *[sign] * above]
                # A shift that is longer than the padding gives nothing but padding.
                last = below if value.op == "<<" else size
                by = f"at_most({self.scalar(right)}, {LIMB * last})"
                start = f"{LIMB * below} - {by}" if value.op == "<<" else by
                self._declare(
                    f"wide_slice({name}, {limbs}, {self.array(len(words), words)}, {last}, {start});"
                )
            self._wide[value] = name, limbs
        return self._wide[value][0]

    def _wide_bits(self, value: Value, offset: int, count: int) -> Word:
        result = self._wide_result(value, min(value.limbs, limbs_for(offset + count)))
        return _array_bits(result, value, offset, count)

    def _comparison(self, value: Value) -> Word:
        if value not in self._computed:
            left, right = value.args
            is_equal = value.op == "=="
            word = f"is_zero({text(self._difference(left, right))})" if is_equal else self._less(left, right)
            self._computed[value] = self.bind(word)
        return self._computed[value]

    def _difference(self, left: Value, right: Value) -> Word:
        """Zero if they are equal."""
        if left.op == "array" and left.limbs >= _LONG and right.low == right.high == 0:
            self.weight += 2 * left.limbs
            return f"wide_any({left.code}, {left.limbs})"
        difference = values.bitwise("^", left, right)
        any_bit: Word = 0
        for word in self._words(difference, difference.limbs):
            any_bit = _combine("|", any_bit, word)
        return any_bit

    def _less(self, left: Value, right: Value) -> Word:
        if left.fits(LIMB - 1) and right.fits(LIMB - 1):
            return f"(({self.scalar(left)} - {self.scalar(right)}) >> {LIMB - 1})"
        if left.fits(LIMB) and right.fits(LIMB):
            return f"is_below({self.scalar(left)}, {self.scalar(right)})"
        difference = values.arithmetic("-", left, right)
        return _combine("&", self.bits(difference, difference.magnitude, 1), 1)
