"""The entries of one group: for each parameter, from a value to the bitmap of the boxes that accept it."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.entries import Block, Column, Entry
from p4pf.compiler.spans import Spans, runs
from p4pf.compiler.tables.bitmaps import lpm_bitmaps
from p4pf.compiler.tables.boxes import NO_NEEDS, Box
from p4pf.compiler.tables.layout import ADDRESS_WIDTH, CLASS_STAGES, SCOPE, VALUE_STAGES, Stage
from p4pf.compiler.tables.origins import lines_in

Meanings = Mapping[int, frozenset[Hashable]]
"""The facts of each class. An id that is not here has none."""


class Lookups(NamedTuple):
    """The keys of some entries, and the number that each gives, by columns."""

    match: tuple[Column | tuple[Column, Column], ...]
    results: list[int]

    @classmethod
    def of(cls, stage: Stage, column: Mapping[Spans | None, int]) -> "Lookups":
        """`column` has the bits of the boxes that share each set."""
        top = 1 << stage.width - 1
        roots = [(0, 1), (top, 1)] if _has_family(stage) else [(0, 0)]
        return cls.of_prefixes(stage, lpm_bitmaps(column, stage.width, roots))

    @classmethod
    def of_prefixes(cls, stage: Stage, found: list[tuple[int, int, int]]) -> "Lookups":
        values, lengths, results = ([each[place] for each in found] for place in range(3))
        if not _has_family(stage):
            return cls(((values, lengths),), results)
        # The top bit is the family, which is a key of its own.
        ipv6 = 1 << stage.width - 1
        families = [6 if value >= ipv6 else 4 for value in values]
        return cls((families, ([value % ipv6 for value in values], [each - 1 for each in lengths])), results)


def _has_family(stage: Stage) -> bool:
    return stage is SCOPE or stage.width == ADDRESS_WIDTH


class Sieve:
    """Up to 2,048 boxes, by bit, as bitmaps. Both directions use one if they have the same boxes."""

    def __init__(self, boxes: Mapping[int, Box]) -> None:
        self.boxes = boxes
        bits = [1 << bit for bit in boxes]
        self.bits = sum(bits)
        self.columns: dict[str, dict[Any, int]] = {}
        """For each parameter that some box tests, the bits of the boxes that share each set."""
        for name, values in zip(Box._fields, zip(*boxes.values(), strict=True), strict=False):
            column: dict[Any, int] = {}
            if values.count(values[0]) == len(values):
                column[values[0]] = self.bits
            else:
                for value, bit in zip(values, bits, strict=True):
                    column[value] = column.get(value, 0) | bit
            if column.keys() - {None, NO_NEEDS}:
                self.columns[name] = column
        self.testers = {
            stage: self.bits & ~own.get(None, 0) & ~own.get(NO_NEEDS, 0)
            for stage in VALUE_STAGES + CLASS_STAGES
            if (own := self.columns.get(stage.name))
        }
        self.lookups = {
            stage: Lookups.of(stage, self.columns[stage.name])
            for stage in VALUE_STAGES
            if stage in self.testers
        }
        self.uses = {stage: self.uses_of(each.results) for stage, each in self.lookups.items()}

    def uses_of(self, bitmaps: list[int]) -> list[int]:
        """For each, the stages that can strike out any of its boxes. The switch skips the others."""
        codes: dict[int, int] = {}
        for stage, bits in self.testers.items():
            codes[bits] = codes.get(bits, 0) | stage.uses
        uses = [0] * len(bitmaps)
        for bits, code in codes.items():
            uses = [own | code if bitmap & bits else own for own, bitmap in zip(uses, bitmaps, strict=True)]
        return uses

    @property
    def fits(self) -> bool:
        return all(len(each.results) <= stage.capacity for stage, each in self.lookups.items())

    def facts(self, stage: str, live: int) -> set[Hashable]:
        """The facts that live boxes test in one class stage."""
        column = self.columns.get(stage, {})
        return {fact for needs, bits in column.items() if bits & live for fact, _ in needs}

    def class_lookups(self, stage: Stage, meanings: Meanings) -> Lookups:
        wanting: dict[Hashable, int] = {}
        refusing: dict[Hashable, int] = {}
        for needs, bits in self.columns[stage.name].items():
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
        found = [(number, stage.width, accepting(facts)) for number, facts in meanings.items()]
        return Lookups.of_prefixes(stage, [(0, 0, default), *(each for each in found if each[2] != default)])


class Group(NamedTuple):
    """A sieve in its place on the switch."""

    name: str
    """The P4 control, such as `filter_in.group0`."""
    bank: int
    sieve: Sieve
    positions: Mapping[int, Position]
    """By bit. Empty if the entries name no lines."""
    shelf: int = 0

    @property
    def key(self) -> int:
        return self.shelf << 1 | self.bank

    def value_blocks(self) -> Iterator[Block]:
        sieve = self.sieve
        return (self._keep(stage, lookups, sieve.uses[stage]) for stage, lookups in sieve.lookups.items())

    def class_entries(self, meanings: Mapping[str, Meanings]) -> Iterator[Entry]:
        for stage in CLASS_STAGES:
            if stage in self.sieve.testers:
                lookups = self.sieve.class_lookups(stage, meanings[stage.name])
                yield from self._keep(stage, lookups, self.sieve.uses_of(lookups.results)).entries()

    def _keep(self, stage: Stage, lookups: Lookups, uses: list[int]) -> Block:
        match, bitmaps = lookups
        origins = self.origins(bitmaps, self.sieve.testers[stage])
        return Block(
            f"{self.name}.{stage.name}", len(uses), (self.key, *match), "keep", (bitmaps, uses), origins
        )

    def origins(self, bitmaps: list[int], testers: int) -> str | list[str]:
        """The rules that ask for a value or, if none does, those that take any."""
        return (
            [lines_in(each & testers or each, self.positions) for each in bitmaps] if self.positions else ""
        )

    def scope_entries(self, live: int) -> Iterator[Entry]:
        """The first key lacks the copy."""
        column = self.sieve.columns.get(SCOPE.name, {})
        match, bitmaps = Lookups.of(
            SCOPE, {runs(mask): bits & live for mask, bits in column.items() if bits & live}
        )
        params = bitmaps, self.key, self.sieve.uses_of(bitmaps)
        key = self.shelf << 2, *match
        return Block(
            f"{self.name}.scope", len(bitmaps), key, "open", params, self.origins(bitmaps, 0)
        ).entries()
