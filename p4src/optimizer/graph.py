"""The program as a graph of statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from p4pf.p4src.optimizer.bits import Bits, pieces, reads, simplify, union
from p4pf.p4src.optimizer.expressions import ALL, Expr, Json

Rewrite = Callable[[Expr, int], Expr]  # takes a value, and the bits of it that are wanted

ASSIGNMENTS = ("assign", "set")
# For each primitive that writes a field or a register, which operand that is.
WRITERS = {
    **dict.fromkeys((*ASSIGNMENTS, "register_write"), 0),
    **{"modify_field_with_hash_based_offset": 0, "modify_field_rng_uniform": 0, "execute_meter": 2},
}
READERS = (
    *("register_read", "count", "verify", "_jump", "_jump_if_zero"),
    *("clone_ingress_pkt_to_egress", "clone_egress_pkt_to_egress"),
)
HEADER_CHANGERS = (
    *("add_header", "add_header_fast", "remove_header", "push", "pop"),
    *("mark_to_drop", "extract", "extract_VL"),
)


@dataclass(frozen=True)
class Statement:
    op: str
    operands: tuple[Expr, ...]
    hashed: frozenset[Expr] = frozenset()  # read through a named calculation
    control: str | None = field(default=None, compare=False)  # that it came from

    @property
    def target(self) -> Expr | None:
        return self.operands[WRITERS[self.op]] if self.op in WRITERS else None

    @property
    def changes_headers(self) -> bool:
        return self.op in HEADER_CHANGERS

    @property
    def cost(self) -> int:
        return sum(each.cost for each in self.operands)

    def _wanted(self, live: int) -> dict[int, int]:
        """By the position of each input. A write cuts the value to its target's width by itself."""
        wanted = {at: ALL for at in range(len(self.operands)) if at != WRITERS.get(self.op)}
        if self.op in (*ASSIGNMENTS, "register_write"):
            width = self.operands[0].mask
            wanted[len(wanted)] = width & live if width >= 0 else ALL
        return wanted

    def reads(self, live: int = ALL) -> Bits:
        """`live` has the bits of the target that matter."""
        inputs = [reads(self.operands[at], wanted) for at, wanted in self._wanted(live).items()]
        return union([*inputs, *map(reads, self.hashed)])

    def rewritten(self, rewrite: Rewrite = simplify, live: int = ALL) -> Statement:
        wanted = self._wanted(live)
        operands = (
            rewrite(each, wanted[at]) if at in wanted else each for at, each in enumerate(self.operands)
        )
        return replace(self, operands=tuple(operands))

    def disturbs(self, read: Bits) -> bool:
        """Whether it may change any of these bits."""
        if self.changes_headers:
            return any(each.op in ("field", "stack_field") for each in read)
        if (target := self.target) is None or target not in read:
            return False
        parts = dict(pieces(self.operands[1])) if self.op in ASSIGNMENTS and target.mask >= 0 else {}
        kept = parts.pop((target, 0), 0)
        return any(read[target] & changed for changed in (~kept, *parts.values()))


def assign(target: Expr, value: Expr, control: str | None = None) -> Statement:
    return Statement("assign", (target, value), control=control)


@dataclass(eq=False)
class Node:
    """By itself, the end of a table's action. It has two exits if the table has one for a hit and a miss."""

    exits: list[Node | None] = field(default_factory=list, repr=False)  # None ends the control
    statements: list[Statement] = field(default_factory=list)  # only a block has any
    inputs: list[Expr] = field(default_factory=list)  # a branch's test, or a lookup's key
    control: str | None = None  # that a branch came from

    def fields(self) -> set[Expr]:
        used = [*self.inputs, *(part for each in self.statements for part in (*each.operands, *each.hashed))]
        return {each for expr in used for each in reads(expr)}


class Block(Node):
    """Statements in a row. p4c makes each block a P4 table without a key, and we a plain call."""


class Branch(Node):
    """Takes the first exit if its test holds, and else the second."""


@dataclass(eq=False, kw_only=True)
class Lookup(Node):
    """A P4 table, with an exit into the body of each action."""

    source: Json
    ends: list[Node]  # of those bodies


def reachable(entry: Node | None, end: Node | None = None) -> list[Node]:
    """Each node comes before its exits."""
    seen, order = set(), []
    waiting = [(entry, False)]
    while waiting:
        node, is_finished = waiting.pop()
        if node and is_finished:
            order.append(node)
        elif node and node not in seen:
            seen.add(node)
            waiting += [(node, True), *((each, False) for each in node.exits if node is not end)]
    return order[::-1]


def entrances(nodes: Iterable[Node]) -> Counter[Node | None]:
    return Counter(each for node in nodes for each in node.exits)


def in_order(fields: Iterable[Expr]) -> list[Expr]:
    """The variables among them, by name."""
    return sorted((each for each in fields if each.op == "variable"), key=lambda each: each.value)
