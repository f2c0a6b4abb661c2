"""One direction's filter as laid out on the switch."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Registry
from p4pf.compiler.spans import runs
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.base import Base, Patch, origins_of, verdicts
from p4pf.compiler.tables.bitmaps import lpm_bitmaps
from p4pf.compiler.tables.contexts import Context, contexts
from p4pf.compiler.tables.groups import Group, Meanings, Sieve
from p4pf.compiler.tables.layout import GROUP_RULES, NoRoom
from p4pf.compiler.tables.numbering import place_in_order, renumber
from p4pf.compiler.tables.origins import LABELLED_RULES, lines_of
from p4pf.compiler.tables.program import Atom, Mark, Point, Program
from p4pf.p4src.generated.layout import Part


@dataclass(frozen=True, eq=False)
class Classifier:
    base: Base
    program: Program
    live: Sequence[int] = ()
    """For each group of the base, the bits still in force."""
    patches: Mapping[int, Patch] = field(default_factory=dict)
    marks: Mapping[Mark, int] = field(default_factory=dict)
    cuts: Mapping[Point, int] = field(default_factory=dict)
    contexts: Sequence[Context] = ()
    context_ids: Mapping[frozenset[Hashable], int] = field(default_factory=dict)

    @classmethod
    def build(cls, base: Base, program: Program, registry: Registry) -> "Classifier":
        live = [group.sieve.bits for group in base.groups]
        return cls(base, program, live, cuts=base.cuts)._with_marks(registry)

    def revised(self, program: Program, registry: Registry) -> "Classifier":
        """The same base under another program, in bits and ids that this classifier leaves free."""
        live, wanted, gone = self.base.compared(program)
        # A base that is mostly dead would cost its memory and its lookups for nothing.
        if len(wanted) > GROUP_RULES or gone > max(GROUP_RULES, len(self.base.atoms) // 2):
            raise NoRoom
        bits = place_in_order({patch: bit for bit, patch in self.patches.items()}, wanted)
        cuts = renumber(self.cuts, [*self.base.cuts, *program.cuts], 1)
        patches = dict(zip(bits, wanted, strict=True))
        classifier = replace(self, program=program, live=live, patches=patches, cuts=cuts)._with_marks(
            registry
        )
        if len(cuts) > layout.CUTS or max(classifier.marks.values(), default=0) >= GROUP_RULES:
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

    def followed_by(self, other: "Classifier") -> "Classifier":
        """One whose bank holds what both need, for the instant at which the other replaces this one."""
        if other is self:
            return self
        return replace(
            other,
            patches={**self.patches, **other.patches},
            marks={**self.marks, **other.marks},
            cuts={**self.cuts, **other.cuts},
            context_ids={**self.context_ids, **other.context_ids},
        )

    def _table(self, name: str) -> str:
        return layout.filter_table(self.base.direction, name)

    def _group(self, name: str, members: Mapping[int, Atom | Mark]) -> Group:
        sieve = Sieve({bit: each.box for bit, each in members.items()})
        positions = self._positions(members) if len(members) <= LABELLED_RULES else {}
        return Group(self._table(name), self.base.bank, sieve, positions)

    def _positions(self, members: Mapping[int, Atom | Mark]) -> dict[int, Position]:
        return {bit: found for bit, each in members.items() if (found := self.program.position_of(each))}

    @cached_property
    def patch_group(self) -> Group:
        return self._group("patch", {bit: atom for bit, (_, atom) in self.patches.items()})

    @cached_property
    def marks_group(self) -> Group:
        return self._group("marks", {bit: mark for mark, bit in self.marks.items()})

    def _groups(self) -> Iterator[tuple[Group, int]]:
        yield from zip(self.base.groups, self.live, strict=True)
        yield from ((group, group.sieve.bits) for group in (self.patch_group, self.marks_group))

    @cached_property
    def facts(self) -> dict[str, list[Hashable]]:
        """Those that live rules test of "dst" and of "src"."""
        found = {
            end: set().union(*(group.sieve.facts(f"{end}_class", live) for group, live in self._groups()))
            for end in ("dst", "src")
        }
        return {end: sorted(own, key=repr) for end, own in found.items()}

    def bank_entries(self, dst: Meanings, src: Meanings) -> Iterator[Entry]:
        """What the bank holds besides `base.blocks`."""
        meanings = {
            "dst_class": dst,
            "src_class": src,
            "context": {n: facts for facts, n in self.context_ids.items()},
        }
        for group in (*self.base.groups, self.patch_group):
            yield from group.class_entries(meanings)
        tags = {mark.tag: frozenset[Hashable]({mark.tag}) for mark in self.marks if mark.box.context}
        yield from self.marks_group.class_entries({**meanings, "context": tags})
        for block in (*self.marks_group.value_blocks(), *self.patch_group.value_blocks()):
            yield from block.entries()
        ranks, atoms = (
            [2 * rank for rank, _ in self.patches.values()],
            [atom for _, atom in self.patches.values()],
        )
        origins = origins_of(atoms, self.program.refs)
        yield from verdicts(
            self.patch_group, list(self.patches), atoms, self.cuts, ranks, 0, origins
        ).entries()

    def copy_entries(self, skipped: int) -> Iterator[Entry]:
        """What each copy of the small tables holds. The first key lacks the copy."""
        plan = self.base.arrangement.groups, self._parts.value
        for value, length, sides in lpm_bitmaps({None: 1, runs(skipped): 2}, 8, [(0, 0)]):
            action, params, origin = ("skip", (), "set skip") if sides & 2 else ("run", plan, "")
            yield Entry(self._table("plan"), (0, (value, length)), action, params, origin=origin)
        yield from self._rule_entries

    @cached_property
    def _parts(self) -> Part:
        used = {
            Part.DST_CLASS: self.facts["dst"],
            Part.SRC_CLASS: self.facts["src"],
            Part.MARKS: self.marks,
            Part.CONTEXT: self.program.facts and self.marks,
            Part.PATCH: self.patches,
        }
        indexes = (each.part for each in self.base.arrangement.indexes)
        return Part(sum(part for part, wanted in used.items() if wanted) + sum(indexes))

    @cached_property
    def stateless(self) -> bool:
        """Whether the switch decides every packet alone, and starts no session."""
        return not self.marks and not any(each.needs_session for each in self.program.stretches)

    @cached_property
    def _rule_entries(self) -> list[Entry]:
        entries = [entry for group, live in self._groups() for entry in group.scope_entries(live)]
        bits = [1 << self.marks[mark] for mark in self.program.marks]
        positions = self._positions(dict(enumerate(self.program.marks)))

        def lines(places: Sequence[int]) -> str:
            return lines_of(positions[place] for place in places if place in positions)

        for context in self.contexts:
            key, origin = (0, sum(bits[index] for index in context.marks)), lines(context.marks)
            entries.append(Entry(self._table("effects"), key, "inherit", (context.sticky,), origin=origin))
            if self.program.facts:
                number = self.context_ids.get(context.facts, 0)
                entries.append(Entry(self._table("contexts"), key, "set_context", (number,), origin=origin))
        for point in self.program.cuts:
            if (before := self.program.points[point]) < len(bits):
                params, origin = (sum(bits[:before]),), lines(range(before))
                entries.append(
                    Entry(self._table("cuts"), (0, self.cuts[point]), "reach", params, origin=origin)
                )
        return entries
