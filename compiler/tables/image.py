"""Everything that one configuration puts on the switch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entries import Block, Change, Entry, Update
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.rules import Dialect, Direction
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.base import Base
from p4pf.compiler.tables.boxes import address_set
from p4pf.compiler.tables.class_tables import NOW, ClassTable
from p4pf.compiler.tables.classes import Classes, Revision
from p4pf.compiler.tables.classifier import Classifier
from p4pf.compiler.tables.ether import EtherTables
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.layout import Room
from p4pf.compiler.tables.pools import Pools
from p4pf.compiler.tables.scrubs import scrub_entries
from p4pf.compiler.tables.tallies import Tallies
from p4pf.p4src.generated.layout import RulesetMode, RulesetOption, Version

Side = tuple[Direction, str]
"""A pass, and "dst" or "src"."""
Classifiers = Mapping[Direction, Classifier]
_ENDS = ("dst", "src")


@dataclass(frozen=True, eq=False)
class Image:
    configuration: Configuration
    room: Room
    version: Version
    classifiers: Classifiers
    classes: Mapping[Side, ClassTable]
    scrubs: list[Entry]
    ether: EtherTables
    tallies: Tallies
    pools: Pools

    def entries(self) -> Iterator[Entry]:
        """For an empty switch. The default action that puts them in force comes last."""
        updates = [each for table in self.classes.values() for each in table.entries(self.version.epoch)]
        for _, each in updates + self.bank_updates(Change.INSERT):
            yield from each.entries() if isinstance(each, Block) else [each]
        yield from self.tallies.entries()
        yield self.switch_entry()

    def bank_updates(self, change: Change, bases: bool = True) -> list[Update]:
        """For the entries that a packet meets only in this image's bank."""
        entries = [*self.bank_entries, *self.copy_entries(0), *self.copy_entries(1)]
        return (base_updates(self.classifiers, change) if bases else []) + [
            (change, each) for each in entries
        ]

    def switch_entry(self) -> Entry:
        options = self.configuration.ruleset_options
        if all(classifier.stateless for classifier in self.classifiers.values()):
            options |= RulesetOption.STATELESS
        if self.configuration.main.dialect is Dialect.MODERN:
            options |= RulesetOption.MODERN
        mode = RulesetMode(self.configuration.skipped, options)
        return Entry(layout.RULESET, None, "use_ruleset", (self.version.pack(), mode.pack()))

    @cached_property
    def bank_entries(self) -> list[Entry]:
        return self.followed_by(self)

    def followed_by(self, other: "Image") -> list[Entry]:
        """What the bank must hold, besides the bases, to serve both this image and its revision."""
        entries: list[Entry] = []
        for direction, classifier in self.classifiers.items():
            dst, src = (
                {**self.classes[direction, end].classes.facts, **other.classes[direction, end].classes.facts}
                for end in _ENDS
            )
            entries += classifier.followed_by(other.classifiers[direction]).bank_entries(dst, src)
        return entries

    def copy_entries(self, phase: int) -> Iterator[Entry]:
        version = Version(self.version.bank, phase)
        skipped, copy = self.configuration.skipped, version.bank << 1 | phase
        for entries in (
            *(each.copy_entries(skipped) for each in self.classifiers.values()),
            self.pools.entries(),
        ):
            for entry in entries:
                assert entry.match and isinstance(entry.match[0], int)
                yield entry._replace(match=(entry.match[0] | copy, *entry.match[1:]))
        key = version.pack(), Version(1, 1).pack()
        for entry in (*self.scrubs, *self.ether.entries):
            yield entry._replace(match=(key, *(entry.match or ())))


def base_updates(classifiers: Classifiers, change: Change) -> list[Update]:
    return [(change, block) for each in classifiers.values() for block in each.base.blocks if block.size]


def no_classes() -> dict[Side, ClassTable]:
    return {
        (direction, end): ClassTable(layout.filter_table(direction, f"{end}_classes"), f"set_{end}_class")
        for direction in Direction
        for end in _ENDS
    }


def build_classifiers(configuration: Configuration, bank: int, room: Room) -> Classifiers:
    classifiers, base = {}, None
    for direction in Direction:
        program = flatten(configuration, direction)
        base = Base(program, direction, bank, room, twin=base)
        classifiers[direction] = Classifier.build(base, program, configuration.registry)
    return classifiers


def revise_classes(
    old: Mapping[Side, tuple[Classes, frozenset[int] | None]],
    configuration: Configuration,
    classifiers: Classifiers,
    room: Room,
    first: int = NOW,
    most: int | None = None,
) -> dict[Side, Revision]:
    """Each side comes with the numbers that it may not give out. Sides that are alike share the work."""
    revisions: dict[Side, Revision] = {}
    done: dict[object, Revision] = {}
    for (direction, end), (classes, taken) in old.items():
        names, last = classifiers[direction].facts[end], classifiers[direction].program.last
        sets = {name: address_set(configuration, name) for name in names}
        limit = room[layout.filter_table(direction, f"{end}_classes")] // 2
        fits = all(len(each) <= limit for each in sets.values())
        if (key := (classes, taken, *names)) not in done and fits:
            done[key] = classes.revised(sets, first, taken or frozenset(), most)
        if not fits or len(done[key].classes.prefixes) > limit:
            cause = (
                f"the tables that rules test hold more than {limit} prefixes, which is this switch's limit"
            )
            raise ConfigError.at(last, cause)
        if len(done[key].classes.facts) >= layout.CLASSES:
            raise ConfigError.at(last, f"tables overlap in more than {layout.CLASSES - 1} different ways")
        revisions[direction, end] = done[key]
    return revisions


def assemble(
    configuration: Configuration,
    room: Room,
    version: Version,
    classifiers: Classifiers,
    classes: Mapping[Side, ClassTable],
    old: Image | None,
) -> Image:
    scrubs = [entry for direction in Direction for entry in scrub_entries(configuration, direction)]
    ether = (old.ether if old else EtherTables()).revised(configuration)
    tallies = (old.tallies if old else Tallies()).revised(configuration)
    if old and old.classifiers is classifiers:
        pools = old.pools.with_tables_of(configuration)
    else:
        translations = (
            each for classifier in classifiers.values() for each in classifier.program.translations
        )
        pools = (old.pools if old else Pools()).revised(configuration, translations)
    return Image(configuration, room, version, classifiers, classes, scrubs, ether, tallies, pools)


def compile_image(configuration: Configuration, room: Room = layout.ELASTIC, bank: int = 0) -> Image:
    """The entries for an empty switch. Raises ConfigError if they don't fit."""
    classifiers, tables = build_classifiers(configuration, bank, room), no_classes()
    empty = {side: (table.classes, None) for side, table in tables.items()}
    revisions = revise_classes(empty, configuration, classifiers, room)
    classes = {
        side: ClassTable(each.name, each.action, revisions[side].classes) for side, each in tables.items()
    }
    return assemble(configuration, room, Version(bank), classifiers, classes, None)
