"""The writes that take a switch from one image to the next, so that each packet sees all of one of them.

Every plan writes what no packet can reach yet, switches the version, and then clears away what no
packet can reach any more.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from p4pf.compiler.entries import Change, Entry, Update
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.classes import ClassChange
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.image import Image, assemble, build_lanes, compile_image, no_classes
from p4pf.compiler.tables.layout import NoRoom, Version


@dataclass(frozen=True, slots=True)
class Plan:
    steps: list[list[Update]]
    """Each step must be complete, and the packets that began before its end gone, before the next starts."""
    image: Image
    """What the switch holds afterwards."""


def plan_change(old: Image, configuration: Configuration) -> Plan:
    """Few writes for a change to tables, anchors or addresses; a full load for a new main rule set."""
    if old.version.epoch == layout.EPOCHS - 1:
        first = _restart_epochs(old)
        rest = plan_change(first.image, configuration)
        return Plan(first.steps + rest.steps, rest.image)
    if configuration.main is old.configuration.main:
        try:
            return _revise(old, configuration)
        except NoRoom:
            pass
    version = Version(1 - old.version.bank, 0, old.version.epoch + 1)
    new, classes = assemble(configuration, version, build_lanes(configuration, version.bank), old.classes)
    return _plan(
        new,
        classes,
        _all(Change.INSERT, new.versioned_entries()),
        _all(Change.DELETE, old.versioned_entries()),
    )


def plan_takeover(found: Iterable[Entry], configuration: Configuration) -> Plan:
    """A full load over whatever was read from `TABLES`, which may be what a crash left of a change."""
    classes, entries = no_classes(), list(found)
    switch = next((entry for entry in entries if entry.table == layout.RULESET), None)
    in_force = switch if switch and any(switch.params) else None
    current = Version.unpack(in_force.params[0]) if in_force else Version(bank=1)
    fresh = compile_image(configuration, 1 - current.bank)

    read = {
        side: each.found(
            (entry for entry in entries if entry.table == each.table and entry.match), current.epoch
        )
        for side, each in classes.items()
    }
    steps = [[update for change in read.values() for update in change.writes]]
    classes = {side: change.map for side, change in read.items()}
    if in_force and current.epoch == layout.EPOCHS - 1:
        settled = {side: each.settled() for side, each in classes.items()}
        classes = {side: change.map for side, change in settled.items()}
        current = current._replace(epoch=0)
        steps.append([update for change in settled.values() for update in change.writes])
        steps.append([(Change.MODIFY, in_force._replace(params=(current.pack(), in_force.params[1])))])

    version = fresh.version._replace(epoch=current.epoch + 1)
    changes = {side: each.replacing(classes[side], version.epoch) for side, each in fresh.classes.items()}
    new = replace(fresh, version=version, classes={side: change.map for side, change in changes.items()})
    shared = {layout.RULESET, *(each.table for each in classes.values())}
    versioned = [entry for entry in entries if entry.table not in shared and entry.match]
    before = _difference((each for each in versioned if _bank(each) == version.bank), new.versioned_entries())
    after = _all(Change.DELETE, (each for each in versioned if _bank(each) != version.bank))
    return Plan([*filter(None, steps), *_plan(new, list(changes.values()), before, after).steps], new)


def _bank(entry: Entry) -> int:
    assert entry.match
    first = entry.match[0]
    if isinstance(first, tuple):
        return Version.unpack(first[0]).bank
    return (
        first >> 1 if entry.table.endswith((".plan", ".scope", ".contexts", ".effects", ".cuts")) else first
    )


def _revise(old: Image, configuration: Configuration) -> Plan:
    lanes = old.lanes
    if _rule_inputs(configuration) != _rule_inputs(old.configuration):
        lanes = {
            direction: lane.revised(flatten(configuration, direction), configuration.registry)
            for direction, lane in lanes.items()
        }
    version = Version(old.version.bank, 1 - old.version.phase, old.version.epoch + 1)
    new, classes = assemble(configuration, version, lanes, old.classes)
    both = old.beside(new)
    if any(count > layout.SIZES[table] for table, count in Counter(entry.table for entry in both).items()):
        raise NoRoom
    before = _difference(old.bank_entries, both)
    before += _difference(old.copy_entries(version.phase), new.copy_entries(version.phase))
    after = _difference(both, new.bank_entries)
    after += _difference(old.copy_entries(old.version.phase), new.copy_entries(old.version.phase))
    return _plan(new, classes, before, after)


def _rule_inputs(configuration: Configuration) -> tuple[object, ...]:
    """All that the lanes depend on. The addresses in tables are not part of it."""
    counters = {key: table.counters for key, table in configuration.tables.items()}
    return configuration.anchors, configuration.network, configuration.expired, counters


def _restart_epochs(old: Image) -> Plan:
    settled = {side: each.settled() for side, each in old.classes.items()}
    classes = {side: change.map for side, change in settled.items()}
    return _plan(
        replace(old, version=old.version._replace(epoch=0), classes=classes), list(settled.values()), [], []
    )


def _plan(new: Image, classes: Sequence[ClassChange], before: list[Update], after: list[Update]) -> Plan:
    before = before + [update for change in classes for update in change.writes]
    after = after + [update for change in classes for update in change.deletes]
    # The last step stays even if it is empty: the next plan counts on the old version's packets being gone.
    return Plan([*filter(None, [before]), [(Change.MODIFY, new.switch_entry())], after], new)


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
