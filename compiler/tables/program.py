"""One direction's rules with the anchors unfolded: what the table compiler works from."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.evaluator.effects import NO_EFFECT, Effect
from p4pf.compiler.spans import Spans
from p4pf.compiler.tables.boxes import NO_NEEDS, Box, Needs
from p4pf.compiler.tables.pools import Translation
from p4pf.p4src.generated.layout import Flag, Policy, Setup, SetupFlag, Verdict

Point = tuple[Hashable, ...]
"""A place in the walk, named by the mark or anchor boundary before it.

A name has no id or number in it, so a change to some rules leaves the entries of the others as they are.
"""


class Written(NamedTuple):
    """A fact about a context is (point, tag), or (point, this) for the translations before the point."""

    field: int | None = None
    """None is any field."""
    by: frozenset[Hashable] | None = None
    """The last to translate it was one of the marks with these names. None is any."""


Premises = dict[tuple[Hashable, Spans], bool | None]
"""Whether each of some sets of addresses holds all that a pool can give, or none of it."""

FILTER_STAGE = 2
_NEEDS_SESSION = Verdict(Setup(SetupFlag.NEEDS_ALWAYS), Policy(Flag.STATE | Flag.EVALUATE)).pack()


class Atom(NamedTuple):
    """A box and the verdict for its packets. The first atom that holds a packet decides."""

    box: Box
    verdict: int
    rule: int
    """The id of the rule that it comes from."""
    replaces: int = 0
    cut: Point | None = None
    """Where the walk ends when this atom wins. None is the very end."""


class Stretch:
    """Atoms in winning order, with all that is asked of them together. Unchanged rules keep theirs."""

    def __init__(self, atoms: Sequence[Atom], translates: bool = False) -> None:
        self.atoms, self.translates = atoms, translates
        self.cuts = [cut for cut in dict.fromkeys([atom.cut for atom in atoms]) if cut is not None]
        contexts = {atom.box.context for atom in atoms}
        self.facts = {fact for needs in contexts for fact, _ in needs if isinstance(fact, tuple)}
        self.needs_session = any(atom.verdict & _NEEDS_SESSION for atom in atoms)


class Mark(NamedTuple):
    """A rule that leaves a tag, options or a translation on a packet, even if another rule decides."""

    box: Box
    name: Hashable
    rule: int = 0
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


@dataclass(frozen=True)
class Program:
    stretches: Sequence[Stretch]
    """In winning order. The last atom is the default rule."""
    marks: tuple[Mark, ...]
    """In the order of the walk."""
    points: Mapping[Point, int]
    """How many marks come before each point."""
    last: Position | None
    """The place to name if the rules don't fit."""
    translations: tuple[Translation, ...]
    """Those that the switch may carry out."""
    premises: Premises
    """When a change to a table makes one of them wrong, the program must be made again."""
    refs: Mapping[int, RuleRef]
    """Every loaded rule, by id."""
    tag_tests: Mapping[int, Position]
    """The first rule that tests each tag."""

    def position_of(self, member: Atom | Mark) -> Position | None:
        """The default rule has none. A tag from the inbound pass is a mark for the rules that test it."""
        if ref := self.refs.get(member.rule):
            return ref.rule.position
        return self.tag_tests.get(member.tag) if isinstance(member, Mark) and not member.rule else None

    @cached_property
    def facts(self) -> frozenset[Hashable]:
        """Those that some atom tests."""
        return frozenset().union(*(each.facts for each in self.stretches))

    @property
    def cuts(self) -> list[Point]:
        return list(dict.fromkeys(cut for each in self.stretches for cut in each.cuts))
