"""Everything that one configuration puts on the switch."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from p4pf.compiler.entries import Entry, Match
from p4pf.compiler.evaluator import AddressSet, Configuration
from p4pf.compiler.rules import Dialect, Direction
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import address_set
from p4pf.compiler.tables.classes import ClassChange, ClassMap
from p4pf.compiler.tables.classifier import Classifier
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.pools import Pools
from p4pf.compiler.tables.scrubs import scrub_entries
from p4pf.compiler.tables.tallies import Tallies
from p4pf.p4src.generated.layout import RulesetOption, Version

Side = tuple[Direction, str]
"""A pass, and "dst" or "src"."""
_ENDS = ("dst", "src")


@dataclass(frozen=True, eq=False)
class Image:
    configuration: Configuration
    version: Version
    classifiers: Mapping[Direction, Classifier]
    classes: Mapping[Side, ClassMap]
    scrubs: list[Entry]
    tallies: Tallies
    pools: Pools

    def entries(self) -> Iterator[Entry]:
        """The default action that puts them in force comes last."""
        for each in self.classes.values():
            yield from each.all_entries()
        yield from self.versioned_entries()
        yield from self.tallies.entries()
        yield self.switch_entry()

    def versioned_entries(self) -> Iterator[Entry]:
        """Those that a packet meets only in this image's bank."""
        for classifier in self.classifiers.values():
            yield from classifier.base.entries
        yield from self.bank_entries
        for phase in (0, 1):
            yield from self.copy_entries(phase)

    def switch_entry(self) -> Entry:
        options = self.configuration.ruleset_options
        if all(classifier.stateless for classifier in self.classifiers.values()):
            options |= RulesetOption.STATELESS
        if self.configuration.enabled and self.configuration.main.dialect is Dialect.MODERN:
            options |= RulesetOption.NO_DF_FRAGMENTS
        return Entry(layout.RULESET, None, "use_ruleset", (self.version.pack(), options.value))

    @cached_property
    def bank_entries(self) -> list[Entry]:
        return self.beside(self)

    def beside(self, other: "Image") -> list[Entry]:
        """What the bank must hold, besides the bases, to serve both this image and its revision."""
        entries: list[Entry] = []
        for direction, classifier in self.classifiers.items():
            dst, src = (
                {
                    n: facts
                    for image in (self, other)
                    for facts, n in image.classes[direction, end].ids.items()
                }
                for end in _ENDS
            )
            entries += classifier.beside(other.classifiers[direction]).bank_entries(dst, src)
        return entries

    def copy_entries(self, phase: int) -> Iterator[Entry]:
        version = Version(self.version.bank, phase)
        for classifier in self.classifiers.values():
            yield from (
                _keyed(entry, version.bank << 1 | version.phase)
                for entry in classifier.copy_entries(self.configuration.skipped)
            )
        yield from (_keyed(entry, version.bank << 1 | version.phase) for entry in self.pools.entries())
        yield from (_keyed(entry, (version.pack(), Version(1, 1).pack())) for entry in self.scrubs)


def _keyed(entry: Entry, first: Match) -> Entry:
    return entry._replace(match=(first, *(entry.match or ())))


def no_classes() -> dict[Side, ClassMap]:
    return {
        (direction, end): ClassMap(layout.filter_table(direction, f"{end}_classes"), f"set_{end}_class")
        for direction in Direction
        for end in _ENDS
    }


def build_classifiers(configuration: Configuration, bank: int) -> dict[Direction, Classifier]:
    return {
        direction: Classifier.build(
            flatten(configuration, direction), direction, bank, configuration.registry
        )
        for direction in Direction
    }


def assemble(
    configuration: Configuration,
    version: Version,
    classifiers: Mapping[Direction, Classifier],
    old: Image | None,
) -> tuple[Image, list[ClassChange]]:
    """The image of some classifiers, and how the class tables get there from `old`."""
    changes = {}
    for (direction, end), classes in (old.classes if old else no_classes()).items():
        classifier = classifiers[direction]
        sets: dict[Hashable, AddressSet] = {
            name: address_set(configuration, name)
            for name in sorted(classifier.facts(f"{end}_class"), key=repr)
        }
        changes[direction, end] = classes.revised(sets, version.epoch, classifier.program.last)
    scrubs = [entry for direction in Direction for entry in scrub_entries(configuration, direction)]
    maps = {side: change.map for side, change in changes.items()}
    tallies = (old.tallies if old else Tallies()).revised(configuration)
    translations = (each for classifier in classifiers.values() for each in classifier.program.translations)
    pools = (old.pools if old else Pools()).revised(configuration, translations)
    return Image(configuration, version, classifiers, maps, scrubs, tallies, pools), list(changes.values())


def compile_image(configuration: Configuration, bank: int = 0) -> Image:
    """The entries for an empty switch. Raises ConfigError if they don't fit."""
    return assemble(configuration, Version(bank), build_classifiers(configuration, bank), None)[0]
