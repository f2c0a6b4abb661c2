"""The writes that take a switch from one image to the next, so that each packet sees all of one of them.

Every plan writes what no packet can reach yet, switches the version, and then clears away what no
packet can reach any more. A large change does most of the first and the last in shares: see `Ahead`.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from p4pf.compiler.entries import Change, Entry, Update, size_of
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.class_tables import AHEAD, ClassChange, ClassTable
from p4pf.compiler.tables.classes import Revision
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.image import (
    Classifiers,
    Image,
    Side,
    assemble,
    base_updates,
    build_classifiers,
    compile_image,
    no_classes,
    revise_classes,
)
from p4pf.compiler.tables.layout import NoRoom, NotSmall, Room
from p4pf.compiler.tables.rewrites import in_set
from p4pf.compiler.tables.tallies import Tallies
from p4pf.p4src.generated.layout import Version

SMALL_PREFIXES = 4096
_COPIED = (".plan", ".scope", ".contexts", ".effects", ".cuts", ".pools", ".members")
_LEAD = 1 << 24
"""The epochs that a large change leaves to small ones. They would take hours to use them up."""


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
    leftovers: Sequence[Update] = ()
    """The deletions in the bank that is no longer in force. Small changes may come before they end."""

    @property
    def left(self) -> int:
        """The entries to delete after the last step, with those that `sweep` finds."""
        return sum(map(size_of, self.leftovers)) + sum(
            len(each.spare) for each in self.image.classes.values()
        )


@dataclass(frozen=True, slots=True)
class Ahead:
    """A large change. Small ones may come between any two of its steps, but no other large one.

    The steps: `reserve`, `of`, write `updates`, each `share`, `plan_change`, and `sweep`.
    """

    epoch: int
    targets: Mapping[Side, Revision]
    fresh: Classifiers | None
    """For the other bank, if the change takes a full load."""
    configuration: Configuration

    @classmethod
    def of(cls, old: Image, configuration: Configuration) -> "Ahead":
        """All the slow work, and every check. Raises ConfigError."""
        try:
            classifiers, fresh = _revised(old.classifiers, old.configuration, configuration), None
            _check_room(old, replace(old, classifiers=classifiers))
        except NoRoom:
            classifiers = fresh = build_classifiers(configuration, 1 - old.version.bank, old.room)
        held = {side: (each.classes, None) for side, each in old.classes.items()}
        revisions = revise_classes(held, configuration, classifiers, old.room, AHEAD)
        assemble(configuration, old.room, old.version, classifiers, old.classes, old).switch_entry()
        return cls(old.version.epoch + _LEAD, revisions, fresh, configuration)

    @property
    def updates(self) -> list[Update]:
        return base_updates(self.fresh or {}, Change.INSERT)

    @property
    def prefixes(self) -> int:
        return sum(len(each.touched) for each in self.targets.values())

    def share(self, image: Image, size: int) -> tuple[Image, list[Update]] | None:
        """Some more of the prefixes, or None once all are written."""
        for side, target in self.targets.items():
            if len(image.classes[side].spare) < len(target.touched):
                table, writes, _ = image.classes[side].written_ahead(target, self.epoch, size)
                return _with_table(image, side, table), writes
        return None


def reserve(image: Image) -> Image:
    return replace(image, classes={side: each.reserve() for side, each in image.classes.items()})


def release(image: Image) -> Image:
    """Instead of the later steps, if nothing has been written. `sweep` must follow."""
    return replace(image, classes={side: each.release() for side, each in image.classes.items()})


def sweep(image: Image, size: int) -> tuple[Image, list[Update]] | None:
    """A share of the prefixes that are left behind, or None if there are no more."""
    for side, each in image.classes.items():
        if not each.is_swept:
            table, _, deletes = each.swept(size)
            return _with_table(image, side, table), deletes
    return None


def _with_table(image: Image, side: Side, table: ClassTable) -> Image:
    return replace(image, classes={**image.classes, side: table})


def plan_change(
    old: Image, configuration: Configuration, ahead: Ahead | None = None, small: bool = False
) -> Plan:
    """Only what differs, if that fits beside the rules of the last full load. `small` may raise NotSmall."""
    bank, phase, epoch = old.version
    epoch = ahead.epoch if ahead else epoch + 1
    most = SMALL_PREFIXES if small else None
    fresh, before = ahead and ahead.fresh, list[Update]()
    try:
        if ahead and fresh:
            classifiers = _revised(fresh, ahead.configuration, configuration)
            new, classes = _assemble(old, configuration, Version(1 - bank, 0, epoch), classifiers, ahead)
            _check_room(new, new)
            before = new.bank_updates(Change.INSERT, bases=False)
        else:
            classifiers = _revised(old.classifiers, old.configuration, configuration)
            new, classes = _assemble(
                old, configuration, Version(bank, 1 - phase, epoch), classifiers, ahead, most
            )
            before, after = _in_place(old, new)
            return _plan(old, new, before + _writes(classes), after + _deletes(classes))
    except NoRoom:
        if small:
            raise NotSmall from None
        classifiers = build_classifiers(configuration, 1 - bank, old.room)
        new, classes = _assemble(old, configuration, Version(1 - bank, 0, epoch), classifiers, ahead)
        before = base_updates(fresh or {}, Change.DELETE) + new.bank_updates(Change.INSERT)
    plan = _plan(old, new, before + _writes(classes), _deletes(classes))
    return replace(plan, leftovers=old.bank_updates(Change.DELETE))


def _plan(old: Image, new: Image, before: list[Update], after: list[Update]) -> Plan:
    if new.tallies is not old.tallies:
        before += _difference(old.tallies.entries(new.tallies), new.tallies.entries(old.tallies))
    return Plan(_steps(new, before, after), new, new.tallies.slots_since(old.tallies))


def _assemble(
    old: Image,
    configuration: Configuration,
    version: Version,
    classifiers: Classifiers,
    ahead: Ahead | None,
    most: int | None = None,
) -> tuple[Image, list[ClassChange]]:
    """The image of some classifiers, and how the class tables get there."""
    tables, epoch = old.classes.items(), version.epoch
    if ahead is None:
        held = {side: (each.classes, each.reserved) for side, each in tables}
        revisions = revise_classes(held, configuration, classifiers, old.room, most=most)
        changes = {side: each.changed(revisions[side], epoch) for side, each in tables}
    else:
        held = {side: (ahead.targets[side].classes, each.reserved) for side, each in tables}
        revisions = revise_classes(held, configuration, classifiers, old.room, AHEAD)
        changes = {side: each.finished(ahead.targets[side], revisions[side], epoch) for side, each in tables}
    return assemble(configuration, old.room, version, classifiers, _tables(changes), old), list(
        changes.values()
    )


def _revised(classifiers: Classifiers, old: Configuration, new: Configuration) -> Classifiers:
    # So few rules are loaded in no time, and then no packet pays for the patch group.
    if new.main is not old.main and all(each.base.is_small for each in classifiers.values()):
        raise NoRoom
    premises = (each for classifier in classifiers.values() for each in classifier.program.premises.items())
    if _rule_inputs(new) == _rule_inputs(old) and all(
        in_set(new, *key) == answer for key, answer in premises
    ):
        return classifiers
    return {
        direction: each.revised(flatten(new, direction), new.registry)
        for direction, each in classifiers.items()
    }


def _rule_inputs(configuration: Configuration) -> tuple[object, ...]:
    """All that the classifiers depend on, but for their premises about the addresses in tables."""
    counters = {key: table.counters for key, table in configuration.tables.items()}
    if_bound = configuration.options.if_bound
    return configuration.anchors, configuration.network, configuration.expired, counters, if_bound


def _check_room(old: Image, new: Image) -> list[Entry]:
    """Returns what the bank holds while one replaces the other. Each bank has half of a table."""
    both = old.followed_by(new)
    if any(count > old.room[table] // 2 for table, count in Counter(entry.table for entry in both).items()):
        raise NoRoom
    return both


def _in_place(old: Image, new: Image) -> tuple[list[Update], list[Update]]:
    before: list[Update] = []
    after: list[Update] = []
    same_rules = new.classifiers is old.classifiers
    if not same_rules or any(
        new.classes[at].classes.facts != each.classes.facts for at, each in old.classes.items()
    ):
        both = _check_room(old, new)
        before, after = _difference(old.bank_entries, both), _difference(both, new.bank_entries)
    copied = [(each.pools, each.scrubs, each.ether, each.configuration.skipped) for each in (old, new)]
    if not same_rules or copied[0] != copied[1]:
        before += _difference(old.copy_entries(new.version.phase), new.copy_entries(new.version.phase))
        after += _difference(old.copy_entries(old.version.phase), new.copy_entries(old.version.phase))
    return before, after


def plan_takeover(found: Iterable[Entry], configuration: Configuration, room: Room = layout.ELASTIC) -> Plan:
    """A full load over whatever was read from `TABLES`, which may be what a crash left of a change."""
    entries = list(found)
    words = (each.params[0] for each in entries if each.table == layout.RULESET and any(each.params))
    current = Version.unpack(next(words, Version(bank=1).pack()))
    read = {side: each.found(entries, current.epoch) for side, each in no_classes().items()}

    version = Version(1 - current.bank, 0, current.epoch + 1)
    fresh = compile_image(configuration, room, version.bank)
    changes = {
        side: read[side].table.replaced(each.classes, version.epoch) for side, each in fresh.classes.items()
    }
    counting = [each for each in entries if each.table.startswith(layout.TALLIES) and each.match]
    tallies = Tallies.found(counting)
    new = replace(fresh, version=version, classes=_tables(changes), tallies=tallies.revised(configuration))

    shared = (layout.RULESET, *layout.TALLIES, *(each.name for each in fresh.classes.values()))
    versioned = [each for each in entries if not each.table.startswith(shared) and each.match]
    unseen = _writes(read.values()) + [
        (Change.DELETE, each) for each in versioned if _bank(each) == version.bank
    ]
    before = new.bank_updates(Change.INSERT) + _difference(counting, new.tallies.entries())
    after: list[Update] = [(Change.DELETE, each) for each in versioned if _bank(each) != version.bank]
    steps = _steps(new, before + _writes(changes.values()), after + _deletes(changes.values()))
    return Plan([*filter(None, [unseen]), *steps], new, new.tallies.slots_since(tallies))


def _bank(entry: Entry) -> int:
    assert entry.match
    first = entry.match[0]
    if isinstance(first, tuple):
        return Version.unpack(first[0]).bank
    return (first >> 1 if entry.table.endswith(_COPIED) else first) & 1


def _steps(new: Image, before: list[Update], after: list[Update]) -> list[list[Update]]:
    # The last step stays even if it is empty: the next plan counts on the old version's packets being gone.
    return [*filter(None, [before]), [(Change.MODIFY, new.switch_entry())], after]


def _tables(changes: Mapping[Side, ClassChange]) -> dict[Side, ClassTable]:
    return {side: change.table for side, change in changes.items()}


def _writes(changes: Iterable[ClassChange]) -> list[Update]:
    return [update for change in changes for update in change.writes]


def _deletes(changes: Iterable[ClassChange]) -> list[Update]:
    return [update for change in changes for update in change.deletes]


def _difference(old: Iterable[Entry], new: Iterable[Entry]) -> list[Update]:
    """Deletions come first, to make room."""
    stale: dict[Hashable, Entry] = {(entry.table, entry.match, entry.priority): entry for entry in old}
    writes: list[Update] = []
    for entry in new:
        was = stale.pop((entry.table, entry.match, entry.priority), None)
        if was != entry:
            writes.append((Change.MODIFY if was else Change.INSERT, entry))
    return [*((Change.DELETE, entry) for entry in stale.values()), *writes]
