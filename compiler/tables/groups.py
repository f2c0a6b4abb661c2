"""The entries of one group: for each parameter, from a value to the bitmap of the boxes that accept it."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from p4pf.compiler.entries import Entry, Match
from p4pf.compiler.spans import Spans, runs
from p4pf.compiler.tables.bitmaps import lpm_bitmaps
from p4pf.compiler.tables.boxes import NO_NEEDS, Box
from p4pf.compiler.tables.layout import ADDRESS_WIDTH, CLASS_STAGES, SCOPE, VALUE_STAGES, Stage

Classes = Mapping[int, frozenset[Hashable]]
"""The facts of each class. An id that is not here has none."""


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    """The P4 control, such as `filter_in.group0`."""
    bank: int
    boxes: Mapping[int, Box]
    """By bit."""

    @cached_property
    def bits(self) -> int:
        return sum(1 << bit for bit in self.boxes)

    @cached_property
    def _columns(self) -> dict[str, dict[Any, int]]:
        """For each parameter that some box tests, the bits of the boxes that share each set."""
        columns = {}
        bits = [1 << bit for bit in self.boxes]
        for name, values in zip(Box._fields, zip(*self.boxes.values(), strict=True), strict=False):
            column: dict[Any, int] = {}
            for value, bit in zip(values, bits, strict=True):
                column[value] = column.get(value, 0) | bit
            if column.keys() - {None, NO_NEEDS}:
                columns[name] = column
        return columns

    @cached_property
    def _testers(self) -> list[tuple[int, int]]:
        """Each stage's code, and the bits of the boxes that test its parameter."""
        return [
            (stage.uses, self.bits & ~column.get(None, 0) & ~column.get(NO_NEEDS, 0))
            for stage in VALUE_STAGES + CLASS_STAGES
            if (column := self._columns.get(stage.name))
        ]

    def _uses(self, bitmap: int) -> int:
        """The stages that can strike out any of these boxes. The switch skips the others."""
        return sum(code for code, bits in self._testers if bits & bitmap)

    def _keep(self, stage: Stage, key: tuple[Match, ...], bitmap: int) -> Entry:
        return Entry(f"{self.name}.{stage.name}", (self.bank, *key), "keep", (bitmap, self._uses(bitmap)))

    @cached_property
    def _value_stages(self) -> dict[Stage, list[Entry]]:
        return {
            stage: [self._keep(stage, *each) for each in stage_lookups(stage, self._columns[stage.name])]
            for stage in VALUE_STAGES
            if stage.name in self._columns
        }

    @property
    def fits(self) -> bool:
        return all(len(entries) <= stage.capacity for stage, entries in self._value_stages.items())

    @cached_property
    def value_entries(self) -> list[Entry]:
        return [entry for entries in self._value_stages.values() for entry in entries]

    def facts(self, stage: str, live: int) -> set[Hashable]:
        """The facts that live boxes test in one class stage."""
        column = self._columns.get(stage, {})
        return {fact for needs, bits in column.items() if bits & live for fact, _ in needs}

    def class_entries(self, classes: Mapping[str, Classes]) -> Iterator[Entry]:
        for stage in CLASS_STAGES:
            if stage.name in self._columns:
                for key, bitmap in self._class_lookups(stage, classes[stage.name]):
                    yield self._keep(stage, (key,), bitmap)

    def _class_lookups(self, stage: Stage, classes: Classes) -> Iterator[tuple[Match, int]]:
        wanting: dict[Hashable, int] = {}
        refusing: dict[Hashable, int] = {}
        for needs, bits in self._columns[stage.name].items():
            for fact, wanted in needs:
                side = wanting if wanted else refusing
                side[fact] = side.get(fact, 0) | bits

        def accepting(facts: frozenset[Hashable]) -> int:
            failed = 0
            for fact in wanting.keys() - facts:
                failed |= wanting[fact]
            for fact in facts:
                failed |= refusing.get(fact, 0)
            return self.bits & ~failed

        default = accepting(frozenset())
        yield (0, 0), default
        for number, facts in classes.items():
            if (bitmap := accepting(facts)) != default:
                yield (number, stage.width), bitmap

    def scope_entries(self, number: int, live: int) -> Iterator[Entry]:
        """Without the first key, which is the copy."""
        column = self._columns.get(SCOPE.name, {})
        scopes: dict[Spans | None, int] = {
            runs(mask): bits & live for mask, bits in column.items() if bits & live
        }
        for key, bitmap in stage_lookups(SCOPE, scopes):
            yield Entry(f"{self.name}.scope", key, "open", (bitmap, number, self._uses(bitmap)))


def stage_lookups(stage: Stage, column: Mapping[Spans | None, int]) -> list[tuple[tuple[Match, ...], int]]:
    if stage is not SCOPE and stage.width != ADDRESS_WIDTH:
        return [
            (((value, length),), bitmap)
            for value, length, bitmap in lpm_bitmaps(column, stage.width, [(0, 0)])
        ]
    # The top bit is the family, which is a key of its own.
    ipv6 = 1 << stage.width - 1
    return [
        ((6 if value & ipv6 else 4, (value & ~ipv6, length - 1)), bitmap)
        for value, length, bitmap in lpm_bitmaps(column, stage.width, [(0, 1), (ipv6, 1)])
    ]
