"""Packs variables that travel together into one wide variable. BMv2 pays for operations, and not for width.

p4c leaves a scalar for each member of a struct. The struct shows in what a block does to them: it cuts them
from one word, joins them into one, or copies them from members that are already known to lie side by side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from p4pf.p4src.optimizer.bits import pieces, simplify
from p4pf.p4src.optimizer.expressions import ALL, Expr, apply, leaf, masked, moved, ones, shifted
from p4pf.p4src.optimizer.graph import Node, Statement, assign, in_order, reachable
from p4pf.p4src.optimizer.liveness import Liveness
from p4pf.p4src.optimizer.program import Program

# In a word, a variable costs a shift and a mask at each use. So many uses are worth one move that is saved.
_USES_PER_MOVE = 6
_WIDEST_MEMBER = 128
_FEWEST_MOVES = 8  # a block with fewer is no sign of a struct


class _Move(NamedTuple):
    """All of `member` is moved to or from `other`, where its lowest bit lies at `position`."""

    member: Expr
    other: Expr
    position: int
    is_read: bool


class _Words:
    def __init__(self) -> None:
        self.places: dict[
            Expr, tuple[Expr, int]
        ] = {}  # the first member of its word, and the offset from that
        self.members: dict[Expr, list[Expr]] = {}

    def place(self, variable: Expr) -> tuple[Expr, int]:
        return self.places.get(variable, (variable, 0))

    def join(self, one: Expr, other: Expr, distance: int) -> bool:
        """Puts `other` that far above `one`, unless members would overlap."""
        (first, at), (second, other_at) = self.place(one), self.place(other)
        if first == second:
            return False
        staying, coming = (self.members.get(each, [each]) for each in (first, second))
        offsets = {each: self.place(each)[1] for each in staying}
        offsets |= {each: self.place(each)[1] + at + distance - other_at for each in coming}
        spans = sorted((offset, offset + each.mask.bit_length()) for each, offset in offsets.items())
        if any(end > start for (_, end), (start, _) in pairwise(spans)):
            return False
        self.places |= {each: (first, offset) for each, offset in offsets.items()}
        self.members.pop(second, None)
        self.members[first] = staying + coming
        return True

    def neighbors(self, moves: list[_Move]) -> Iterator[tuple[int, Expr, Expr, int]]:
        """Pairs that one block moves to or from one word in turn, with their gap and their distance."""
        rows = defaultdict(list)
        for move in moves:
            word, offset = self.place(move.other)
            rows[word, move.is_read].append((move.member, offset + move.position))
        for row in rows.values():
            for (one, at), (other, other_at) in pairwise(row):
                gap = max(other_at - at - one.mask.bit_length(), at - other_at - other.mask.bit_length())
                yield gap, one, other, other_at - at


def _moves(node: Node) -> Iterator[_Move]:
    for statement in node.statements:
        if statement.op in ("assign", "register_write"):
            target, value = statement.operands[0], statement.operands[-1]
            for (source, by), mask in pieces(value).items():
                if mask & target.mask == target.mask and target.op == "variable" and source.op != "hexstr":
                    yield _Move(target, source, -by, False)
                if by >= 0 and mask == source.mask << by and source.op == "variable":
                    yield _Move(source, target, by, True)


def pack_words(program: Program) -> None:
    nodes, pinned, parsed = reachable(program.ingress), program.pinned(), program.parsed()
    pinned |= {each for each in program.named.values() if each.mask.bit_length() > _WIDEST_MEMBER}
    apart = pinned | parsed
    blocks = [[move for move in _moves(node) if move.member not in apart] for node in nodes]
    together = Counter(move.member for moves in blocks if len(moves) >= _FEWEST_MOVES for move in moves)
    uses = Counter(each for node in nodes for part in node.statements for each in Node([], [part]).fields())
    uses.update(each for node in nodes for each in Node(inputs=node.inputs).fields())
    fit = {each for each, count in together.items() if uses[each] <= count * _USES_PER_MOVE}
    blocks = [[move for move in moves if move.member in fit] for moves in blocks]

    words = _Words()
    # Closest first, and from the start after each success, as a new word shows new neighbors.
    for widest_gap in (0, 7, 64, 2048):
        while True:
            pairs = Counter(
                (one, other, distance)
                for moves in blocks
                for gap, one, other, distance in words.neighbors(moves)
                if 0 <= gap <= widest_gap
            )
            if not sum(words.join(*pair) for pair, _ in pairs.most_common()):
                break
    # What the parser may leave unwritten is cleared for every packet, and each field would cost a write.
    cleared = in_order(Liveness(program).before[program.start].keys() & parsed - pinned)
    for one, other in pairwise(cleared):
        words.join(one, other, one.mask.bit_length())
    _rewrite([*program.states.values(), *nodes], words)


def _rewrite(nodes: list[Node], words: _Words) -> None:
    places: dict[Expr, tuple[Expr, int]] = {}
    for first, members in words.members.items():
        lowest = min(words.place(each)[1] for each in members)
        width = max(words.place(each)[1] + each.mask.bit_length() for each in members) - lowest
        word = leaf("variable", ("word", ".".join(first.value)), ones(width))
        places |= {each: (word, words.place(each)[1] - lowest) for each in members}
    slices = {each: masked(shifted(word, -offset), each.mask) for each, (word, offset) in places.items()}

    def sliced(expr: Expr, wanted: int = ALL) -> Expr:
        return simplify(expr.substitute(slices), wanted)

    def inserted(statement: Statement) -> Statement:
        if statement.target not in places:
            return statement
        target, value = statement.operands
        word, offset = places[target]
        rest = masked(word, word.mask & ~moved(target.mask, offset))
        whole = apply("|", rest, shifted(masked(value, target.mask), offset))
        return assign(word, whole, statement.control).rewritten()

    for node in nodes:
        node.inputs = list(map(sliced, node.inputs))
        node.statements = [inserted(each.rewritten(sliced)) for each in node.statements]
