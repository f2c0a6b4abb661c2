"""One direction's rules with the anchors unfolded: what the table compiler works from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.evaluator.effects import NO_EFFECT, Effect
from p4pf.compiler.spans import Spans
from p4pf.compiler.tables.boxes import NO_NEEDS, Box, Needs
from p4pf.compiler.tables.pools import Translation

Point = tuple[Hashable, ...]
"""A place in the walk, named by the mark or anchor boundary before it.

Loading one anchor renames no point outside it, so the entries of other rules stay as they are.
"""


class Written(NamedTuple):
    """A fact about a context is (point, tag), or (point, this) for the translations before the point."""

    field: int | None = None
    """None is any field."""
    by: frozenset[int] | None = None
    """The last to translate it was one of these rules. None is any rule."""


Premises = dict[tuple[Hashable, Spans], bool | None]
"""Whether each of some sets of addresses holds all that a pool can give, or none of it."""

FILTER_STAGE = 2


class Atom(NamedTuple):
    """A box and the verdict for its packets. The first atom that holds a packet decides."""

    box: Box
    verdict: int
    replaces: int = 0
    cut: Point | None = None
    """Where the walk ends when this atom wins. None is the very end."""


class Mark(NamedTuple):
    """A rule that leaves a tag, options or a translation on a packet, even if another rule decides."""

    box: Box
    name: Hashable
    needs: Needs = NO_NEEDS
    tag: int = 0
    effect: Effect = NO_EFFECT
    counted: int = 0
    """Its rule id, if it belongs in the policy's `matches`."""
    writes: tuple[int, ...] = ()
    """The fields that it translates."""
    stage: int = FILTER_STAGE
    """0 and 1 are the classic translation lists, in their order."""
    resume: int = 0
    """Once it applies, the marks of earlier stages than this don't."""


@dataclass(frozen=True, slots=True)
class Program:
    atoms: tuple[Atom, ...]
    """In winning order. The last is the default rule."""
    marks: tuple[Mark, ...]
    """In the order of the walk."""
    points: Mapping[Point, int]
    """How many marks come before each point."""
    facts: frozenset[Hashable]
    """Those that some atom tests."""
    last: Position | None
    """The place to name if the rules don't fit."""
    translations: tuple[Translation, ...]
    """Those that the switch may carry out."""
    premises: Premises
    """When a change to a table makes one of them wrong, the program must be made again."""
