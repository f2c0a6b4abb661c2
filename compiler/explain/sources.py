"""The rules behind each entry of a fresh image, also where its metadata leaves them out."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.entries import Entry
from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables.class_tables import name_of
from p4pf.compiler.tables.groups import Group
from p4pf.compiler.tables.image import Image
from p4pf.compiler.tables.origins import bits_of, lines_of
from p4pf.compiler.tables.program import Atom, Mark, Program

_DEFAULT = "the default rule"
_Members = Mapping[int, Atom | Mark]


class Sources:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._groups: dict[tuple[str, int], Group] = {}
        self._members: dict[tuple[str, int], _Members] = {}
        self._known: dict[Hashable, str] = {}
        for classifier in image.classifiers.values():
            base, program = classifier.base, classifier.program
            for shelf, group in zip(base.arrangement.shelves, base.groups, strict=True):
                self._add(program, group, {bit: base.atoms[rank] for bit, rank in enumerate(shelf.ranks)})
            self._add(program, classifier.marks_group, {bit: mark for mark, bit in classifier.marks.items()})

    def _add(self, program: Program, group: Group, members: _Members) -> None:
        positions = {bit: found for bit, each in members.items() if (found := program.position_of(each))}
        self._groups[group.name, group.shelf] = group._replace(positions=positions)
        self._members[group.name, group.shelf] = members

    def bits(self, name: str) -> Iterator[tuple[int, int, str]]:
        """For a group such as `filter_in.group0`: each shelf and bit, and what it stands for."""
        for (own, shelf), group in self._groups.items():
            for bit, member in self._members[own, shelf].items() if own == name else ():
                position = group.positions.get(bit)
                yield shelf, bit, f"{position}  {self._text(member)}" if position else _DEFAULT

    def _text(self, member: Atom | Mark) -> str:
        configuration = self._image.configuration
        if isinstance(member, Mark) and not member.rule:
            return f"the tag {configuration.registry.tag_name(member.tag)}, which the packet came with"
        ref = configuration.by_id[member.rule]
        text = format_rule(ref.rule, configuration.anchors[ref.path].dialect)
        return text + (f"  (in anchor {ref.path})" if ref.path else "")

    def of(self, entry: Entry) -> str:
        """Empty for one that serves the rule set as a whole."""
        control, _, table = entry.table.rpartition(".")
        if entry.action in ("open", "keep", "decide"):
            return entry.origin or self._in_group(control, table, entry)
        if table in ("dst_classes", "src_classes"):
            key: Hashable = entry.table, entry.params[-1]
            if key not in self._known:
                self._known[key] = self._of_class(control, table[:3], entry)
            return self._known[key]
        if table in ("sources", "destinations"):
            return self._tallied[table, entry.origin]
        if table in ("effects", "contexts", "cuts"):
            return entry.origin or "no mark"
        return entry.origin

    def _in_group(self, name: str, table: str, entry: Entry) -> str:
        if entry.action == "decide":
            return _DEFAULT
        shelf = _numbers(entry)[0] >> (2 if table == "scope" else 1)
        group, bitmap = self._groups[name, shelf], entry.params[0]
        if (key := (entry.table, shelf, bitmap)) not in self._known:
            testers = next((bits for stage, bits in group.sieve.testers.items() if stage.name == table), 0)
            lines = "".join(group.origins([bitmap], testers))
            self._known[key] = lines or (_DEFAULT if bitmap else "no rule takes these values")
        return self._known[key]

    def _of_class(self, control: str, end: str, entry: Entry) -> str:
        classes = self._image.classes[Direction(control.removeprefix("filter_")), end].classes
        if not (facts := classes.facts.get(entry.params[-1])):
            return "an exception, which no table holds"
        testers = (
            group.positions[bit]
            for group in self._groups.values()
            if group.name.startswith(f"{control}.")
            for needs, bits in group.sieve.columns.get(f"{end}_class", {}).items()
            if any(fact in facts for fact, _ in needs)
            for bit in bits_of(bits)
        )
        return f"{entry.origin}, tested by {_lines(testers)}"

    @cached_property
    def _tallied(self) -> Mapping[tuple[str, str], str]:
        found: dict[tuple[str, str], list[Position]] = {}
        for ref, ends in self._image.tallies.rules.items():
            for table, key in zip(("sources", "destinations"), ends, strict=True):
                if key:
                    found.setdefault((table, name_of(key)), []).append(ref.rule.position)
        return {key: f"{key[1]}, counted for {_lines(own)}" for key, own in found.items()}


def _lines(positions: Iterable[Position]) -> str:
    return lines_of(sorted(positions, key=lambda each: each.file))


def _numbers(entry: Entry) -> list[int]:
    """Its exact keys."""
    return [each for each in entry.match or () if isinstance(each, int)]
