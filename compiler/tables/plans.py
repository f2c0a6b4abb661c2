"""The writes that take a switch from one image to the next, so that each packet sees all of one of them.

Every plan writes what no packet can reach yet, switches the version, and then clears away what no
packet can reach any more.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from p4pf.compiler.entries import Change, Entry, Update
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.classes import ClassChange, ClassMap
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.image import Image, Side, assemble, build_classifiers, compile_image, no_classes
from p4pf.compiler.tables.layout import NoRoom
from p4pf.compiler.tables.rewrites import in_set
from p4pf.compiler.tables.tallies import Tallies
from p4pf.p4src.generated.layout import Version

_COPIED = (".plan", ".scope", ".contexts", ".effects", ".cuts", ".pools", ".members")


@dataclass(frozen=True, slots=True)
class Plan:
    steps: list[list[Update]]
    """Each step must be complete, and the packets that began before its end gone, before the next starts.

    The last but one puts the new image in force.
    """
    image: Image
    """What the switch holds afterwards."""
    new_slots: Sequence[int] = ()
    """The address counters to zero first: see `tallies.COUNTER`."""


def plan_change(old: Image, configuration: Configuration) -> Plan:
    """Few writes for a change to tables, anchors or addresses; a full load for a new main rule set."""
    steps, classes, switch = _restart_epochs(old.classes, old.switch_entry())
    if steps:
        old = replace(old, version=Version.unpack(switch.params[0]), classes=classes)
    try:
        new, before, after = _revise(old, configuration)
    except NoRoom:
        new, before, after = _reload(old, configuration)
    if new.tallies is not old.tallies:
        before += _difference(old.tallies.entries(new.tallies), new.tallies.entries(old.tallies))
    return Plan(steps + _steps(new, before, after), new, new.tallies.slots_since(old.tallies))


def plan_takeover(found: Iterable[Entry], configuration: Configuration) -> Plan:
    """A full load over whatever was read from `TABLES`, which may be what a crash left of a change."""
    entries = list(found)
    nothing = Entry(layout.RULESET, None, "use_ruleset", (Version(bank=1).pack(), 0))
    switch = next((each for each in entries if each.table == layout.RULESET and any(each.params)), nothing)
    epoch = Version.unpack(switch.params[0]).epoch
    read = {side: each.found(entries, epoch) for side, each in no_classes().items()}
    steps = list(filter(None, [_writes(read.values())]))
    restart, classes, switch = _restart_epochs(_maps(read), switch)

    current = Version.unpack(switch.params[0])
    version = Version(1 - current.bank, 0, current.epoch + 1)
    fresh = compile_image(configuration, version.bank)
    changes = {side: each.replacing(classes[side], version.epoch) for side, each in fresh.classes.items()}
    counting = [each for each in entries if each.table.startswith(layout.TALLIES) and each.match]
    tallies = Tallies.found(counting)
    new = replace(fresh, version=version, classes=_maps(changes), tallies=tallies.revised(configuration))

    shared = (layout.RULESET, *layout.TALLIES, *(each.table for each in classes.values()))
    versioned = [each for each in entries if not each.table.startswith(shared) and each.match]
    before = _difference((each for each in versioned if _bank(each) == version.bank), new.versioned_entries())
    before += _difference(counting, new.tallies.entries()) + _writes(changes.values())
    after = _all(Change.DELETE, (each for each in versioned if _bank(each) != version.bank))
    after += _deletes(changes.values())
    return Plan(steps + restart + _steps(new, before, after), new, new.tallies.slots_since(tallies))


def _bank(entry: Entry) -> int:
    assert entry.match
    first = entry.match[0]
    if isinstance(first, tuple):
        return Version.unpack(first[0]).bank
    return first >> 1 if entry.table.endswith(_COPIED) else first


def _reload(old: Image, configuration: Configuration) -> tuple[Image, list[Update], list[Update]]:
    version = Version(1 - old.version.bank, 0, old.version.epoch + 1)
    new, classes = assemble(configuration, version, build_classifiers(configuration, version.bank), old)
    before = _all(Change.INSERT, new.versioned_entries()) + _writes(classes)
    return new, before, _all(Change.DELETE, old.versioned_entries()) + _deletes(classes)


def _revise(old: Image, configuration: Configuration) -> tuple[Image, list[Update], list[Update]]:
    if configuration.main is not old.configuration.main:
        raise NoRoom
    classifiers = old.classifiers
    premises = (each for classifier in classifiers.values() for each in classifier.program.premises.items())
    if _rule_inputs(configuration) != _rule_inputs(old.configuration) or any(
        in_set(configuration, *question) != answer for question, answer in premises
    ):
        classifiers = {
            direction: classifier.revised(flatten(configuration, direction), configuration.registry)
            for direction, classifier in classifiers.items()
        }
    version = Version(old.version.bank, 1 - old.version.phase, old.version.epoch + 1)
    new, classes = assemble(configuration, version, classifiers, old)
    both = old.beside(new)
    if any(count > layout.SIZES[table] for table, count in Counter(entry.table for entry in both).items()):
        raise NoRoom
    before = _difference(old.bank_entries, both)
    before += _difference(old.copy_entries(version.phase), new.copy_entries(version.phase))
    after = _difference(both, new.bank_entries)
    after += _difference(old.copy_entries(old.version.phase), new.copy_entries(old.version.phase))
    return new, before + _writes(classes), after + _deletes(classes)


def _rule_inputs(configuration: Configuration) -> tuple[object, ...]:
    """All that the classifiers depend on, but for their premises about the addresses in tables."""
    counters = {key: table.counters for key, table in configuration.tables.items()}
    return configuration.anchors, configuration.network, configuration.expired, counters


def _restart_epochs(
    classes: Mapping[Side, ClassMap], switch: Entry
) -> tuple[list[list[Update]], Mapping[Side, ClassMap], Entry]:
    """After the last epoch, the steps that go back to the first and change nothing else."""
    version = Version.unpack(switch.params[0])
    if version.epoch < layout.EPOCHS - 1:
        return [], classes, switch
    settled = {side: each.settled() for side, each in classes.items()}
    switch = switch._replace(params=(version._replace(epoch=0).pack(), switch.params[1]))
    return list(filter(None, [_writes(settled.values()), [(Change.MODIFY, switch)]])), _maps(settled), switch


def _steps(new: Image, before: list[Update], after: list[Update]) -> list[list[Update]]:
    # The last step stays even if it is empty: the next plan counts on the old version's packets being gone.
    return [*filter(None, [before]), [(Change.MODIFY, new.switch_entry())], after]


def _maps(changes: Mapping[Side, ClassChange]) -> dict[Side, ClassMap]:
    return {side: change.map for side, change in changes.items()}


def _writes(changes: Iterable[ClassChange]) -> list[Update]:
    return [update for change in changes for update in change.writes]


def _deletes(changes: Iterable[ClassChange]) -> list[Update]:
    return [update for change in changes for update in change.deletes]


def _all(change: Change, entries: Iterable[Entry]) -> list[Update]:
    return [(change, entry) for entry in entries]


def _difference(old: Iterable[Entry], new: Iterable[Entry]) -> list[Update]:
    """Deletions come first, to make room."""
    stale: dict[Hashable, Entry] = {(entry.table, entry.match, entry.priority): entry for entry in old}
    if not stale:
        return _all(Change.INSERT, new)
    writes: list[Update] = []
    for entry in new:
        was = stale.pop((entry.table, entry.match, entry.priority), None)
        if was != entry:
            writes.append((Change.MODIFY if was else Change.INSERT, entry))
    return _all(Change.DELETE, stale.values()) + writes
