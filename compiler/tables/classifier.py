"""One direction's filter as laid out on the switch."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Registry
from p4pf.compiler.rules import Direction
from p4pf.compiler.spans import runs
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.bitmaps import lpm_bitmaps
from p4pf.compiler.tables.boxes import Box
from p4pf.compiler.tables.contexts import Context, contexts
from p4pf.compiler.tables.groups import Classes, Group
from p4pf.compiler.tables.index import Index, best_index
from p4pf.compiler.tables.layout import GROUP_RULES, NoRoom
from p4pf.compiler.tables.numbering import place_in_order, renumber
from p4pf.compiler.tables.program import Atom, Mark, Point, Program
from p4pf.p4src.generated.layout import Flag, Part, Policy

_Patch = tuple[int, Atom]
"""An atom, after the rank of the first atom of the base that it beats."""
_NEEDS_SESSION = Policy(Flag.STATE | Flag.EVALUATE | Flag.NEEDS_ALWAYS).pack()


@dataclass(frozen=True, eq=False)
class Base:
    """The atoms of the last full load. A later change only turns them off."""

    direction: Direction
    bank: int
    ranks: Mapping[Atom, int]
    groups: tuple[Group, ...]
    cuts: Mapping[Point, int]

    @classmethod
    def build(cls, program: Program, direction: Direction, bank: int) -> "Base":
        boxes = [atom.box for atom in program.atoms]
        groups: list[Group] = []
        start = 0
        while start < len(boxes):
            if len(groups) == layout.GROUPS or len(boxes) > layout.GROUPS * GROUP_RULES:
                raise ConfigError.at(
                    program.last,
                    f"the {len(boxes)} {direction.value}bound rules don't fit the switch, which holds "
                    f"{layout.GROUPS * GROUP_RULES}, or fewer if they have many different ranges",
                    "put lists of addresses in tables",
                )
            name = layout.filter_table(direction, f"group{len(groups)}")
            groups.append(_largest_group(name, bank, boxes[start : start + GROUP_RULES]))
            start += len(groups[-1].boxes)
        ranks = {atom: rank for rank, atom in enumerate(program.atoms)}
        return cls(direction, bank, ranks, tuple(groups), renumber({}, _cuts(program), 1))

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        """The group and bit of each rank."""
        return [(number, bit) for number, group in enumerate(self.groups) for bit in group.boxes]

    @cached_property
    def index(self) -> Index:
        return best_index(self.groups)

    @cached_property
    def entries(self) -> list[Entry]:
        table = layout.filter_table(self.direction, "verdicts")
        entries = [entry for group in self.groups for entry in group.value_entries]
        index = layout.filter_table(self.direction, "index")
        entries += (Entry(index, (self.bank, key), "among", (groups,)) for key, groups in self.index.lookups)
        for (atom, rank), (group, bit) in zip(self.ranks.items(), self.places, strict=True):
            entries.append(
                Entry(table, (self.bank, group, 1 << bit), "decide", _verdict(atom, self.cuts, rank))
            )
        return entries


def _largest_group(name: str, bank: int, boxes: Sequence[Box]) -> Group:
    size = len(boxes)
    while not (group := Group(name, bank, dict(enumerate(boxes[:size])))).fits:
        size = size * 3 // 4
    return group


def _cuts(program: Program) -> Iterator[Point]:
    return (atom.cut for atom in program.atoms if atom.cut is not None)


def _verdict(atom: Atom, cuts: Mapping[Point, int], rank: int) -> tuple[int, ...]:
    return atom.verdict, atom.replaces, 0 if atom.cut is None else cuts[atom.cut], rank


@dataclass(frozen=True, eq=False)
class Classifier:
    base: Base
    program: Program
    live: tuple[int, ...] = ()
    """For each group of the base, the bits still in force."""
    patches: Mapping[int, _Patch] = field(default_factory=dict)
    marks: Mapping[Mark, int] = field(default_factory=dict)
    cuts: Mapping[Point, int] = field(default_factory=dict)
    contexts: Sequence[Context] = ()
    context_ids: Mapping[frozenset[Hashable], int] = field(default_factory=dict)

    @classmethod
    def build(cls, program: Program, direction: Direction, bank: int, registry: Registry) -> "Classifier":
        base = Base.build(program, direction, bank)
        if len(base.cuts) > layout.CUTS:
            cause = f"more than {layout.CUTS} anchors and match rules have a quick rule after them"
            raise ConfigError.at(program.last, cause)
        classifier = cls(base, program, tuple(group.bits for group in base.groups), cuts=base.cuts)
        return classifier._with_marks(registry)

    def revised(self, program: Program, registry: Registry) -> "Classifier":
        """The same base under another program, in bits and ids that this classifier leaves free."""
        live = [0] * len(self.live)
        wanted: list[_Patch] = []
        rank = 0
        for atom in program.atoms:
            own = self.base.ranks.get(atom, -1)
            if own >= rank:
                group, bit = self.base.places[own]
                live[group] |= 1 << bit
                rank = own + 1
            else:
                wanted.append((rank, atom))
        bits = place_in_order({patch: bit for bit, patch in self.patches.items()}, wanted)
        cuts = renumber(self.cuts, [*self.base.cuts, *_cuts(program)], 1)
        patches = dict(zip(bits, wanted, strict=True))
        classifier = replace(self, program=program, live=tuple(live), patches=patches, cuts=cuts)._with_marks(
            registry
        )
        both = self.beside(classifier)
        if len(cuts) > layout.CUTS or not both.patch_group.fits or not both.marks_group.fits:
            raise NoRoom
        if max(classifier.marks.values(), default=0) >= GROUP_RULES:
            raise NoRoom
        return classifier

    def _with_marks(self, registry: Registry) -> "Classifier":
        found = contexts(self.program, registry)
        kinds = list(dict.fromkeys(each.facts for each in found if each.facts))[: layout.CLASSES - 1]
        ids = renumber(self.context_ids, kinds, 1)
        known = [each for each in found if not each.facts or each.facts in ids]
        return replace(
            self, marks=renumber(self.marks, self.program.marks, 0), contexts=known, context_ids=ids
        )

    def beside(self, other: "Classifier") -> "Classifier":
        """One whose bank holds what both need, for the instant at which one replaces the other."""
        if other is self:
            return self
        return replace(
            self,
            patches={**self.patches, **other.patches},
            marks={**self.marks, **other.marks},
            cuts={**self.cuts, **other.cuts},
            context_ids={**self.context_ids, **other.context_ids},
        )

    def _table(self, name: str) -> str:
        return layout.filter_table(self.base.direction, name)

    @cached_property
    def patch_group(self) -> Group:
        boxes = {bit: atom.box for bit, (_, atom) in self.patches.items()}
        return Group(self._table("patch"), self.base.bank, boxes)

    @cached_property
    def marks_group(self) -> Group:
        return Group(
            self._table("marks"), self.base.bank, {bit: mark.box for mark, bit in self.marks.items()}
        )

    def _groups(self) -> Iterator[tuple[Group, int]]:
        yield from zip(self.base.groups, self.live, strict=True)
        yield from ((group, group.bits) for group in (self.patch_group, self.marks_group))

    def facts(self, stage: str) -> set[Hashable]:
        return set().union(*(group.facts(stage, live) for group, live in self._groups()))

    def bank_entries(self, dst: Classes, src: Classes) -> Iterator[Entry]:
        """What the bank holds besides `base.entries`."""
        classes = {
            "dst_class": dst,
            "src_class": src,
            "context": {n: facts for facts, n in self.context_ids.items()},
        }
        for group in (*self.base.groups, self.patch_group):
            yield from group.class_entries(classes)
        tags = {mark.tag: frozenset[Hashable]({mark.tag}) for mark in self.marks if mark.box.context}
        yield from self.marks_group.class_entries({**classes, "context": tags})
        yield from self.marks_group.value_entries
        yield from self.patch_group.value_entries
        for bit, (rank, atom) in self.patches.items():
            key = self.base.bank, 1 << bit
            yield Entry(self._table("patch_verdicts"), key, "overrule", _verdict(atom, self.cuts, rank))

    def copy_entries(self, skipped: int) -> Iterator[Entry]:
        """What each copy of the small tables holds, without the first key."""
        plan = len(self.base.groups), self._parts.value
        for value, length, sides in lpm_bitmaps({None: 1, runs(skipped): 2}, 8, [(0, 0)]):
            action, params = ("skip", ()) if sides & 2 else ("run", plan)
            yield Entry(self._table("plan"), ((value, length),), action, params)
        yield from self._rule_entries

    @cached_property
    def _parts(self) -> Part:
        used = {
            Part.DST_CLASS: self.facts("dst_class"),
            Part.SRC_CLASS: self.facts("src_class"),
            Part.MARKS: self.marks,
            Part.CONTEXT: self.program.facts and self.marks,
            Part.PATCH: self.patches,
        }
        return Part(sum(part for part, wanted in used.items() if wanted)) | self.base.index.part

    @cached_property
    def stateless(self) -> bool:
        """Whether the switch decides every packet alone, and starts no session."""
        return not self.marks and not any(atom.verdict & _NEEDS_SESSION for atom in self.program.atoms)

    @cached_property
    def _rule_entries(self) -> list[Entry]:
        entries: list[Entry] = []
        for number, (group, live) in enumerate(self._groups()):
            entries += group.scope_entries(number if number < len(self.live) else 0, live)
        bits = [1 << self.marks[mark] for mark in self.program.marks]
        for context in self.contexts:
            key = (sum(bits[index] for index in context.marks),)
            entries.append(Entry(self._table("effects"), key, "inherit", (context.sticky,)))
            if self.program.facts:
                number = self.context_ids.get(context.facts, 0)
                entries.append(Entry(self._table("contexts"), key, "set_context", (number,)))
        for point in dict.fromkeys(_cuts(self.program)):
            if (before := self.program.points[point]) < len(bits):
                entries.append(
                    Entry(self._table("cuts"), (self.cuts[point],), "reach", (sum(bits[:before]),))
                )
        return entries
