"""From an address to its class: one lookup, however many pf tables there are and however large."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from p4pf.compiler.addresses import Family, Prefix, TableEntry
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.entries import Change, Entry, Update
from p4pf.compiler.evaluator import AddressSet
from p4pf.compiler.evaluator.address_sets import EMPTY
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import address_key
from p4pf.compiler.tables.numbering import renumber

Facts = frozenset[Hashable]
_NO_FACTS: Facts = frozenset()
_ADDRESS = (1 << 128) - 1

Timeline = tuple[int, int, int]
"""An epoch, the class before it, and the class from it on."""


def _key(family: int, value: int, length: int) -> int:
    """A prefix as a number that sorts just before the prefixes inside it."""
    return address_key(family, value) << 8 | length


def _prefix(key: int) -> Prefix:
    address = key >> 8 & _ADDRESS
    return (
        Prefix(Family.INET6, address, key & 0xFF)
        if key >> 136
        else Prefix(Family.INET, address >> 96, key & 0xFF)
    )


class _Finder:
    """Longest-prefix search over a map's entries."""

    def __init__(self, entries: Mapping[int, Timeline]) -> None:
        self._entries = entries
        self._lengths = sorted({key & 0xFF for key in entries}, reverse=True)

    def class_of(self, key: int) -> int:
        own = key & 0xFF
        for length in self._lengths:
            if length <= own and (found := self._entries.get(key & -1 << 136 - length | length)):
                return found[2]
        return 0


@dataclass(frozen=True, eq=False)
class ClassMap:
    """One P4 table. It has an entry for each prefix of each set, and a miss is class 0, which is in none."""

    table: str
    action: str
    sets: Mapping[Hashable, AddressSet] = field(default_factory=dict)
    entries: Mapping[int, Timeline] = field(default_factory=dict)
    ids: Mapping[Facts, int] = field(default_factory=dict)

    def entry(self, key: int, timeline: Timeline) -> Entry:
        return Entry(
            self.table, (6 if key >> 136 else 4, (key >> 8 & _ADDRESS, key & 0xFF)), self.action, timeline
        )

    def all_entries(self) -> Iterator[Entry]:
        return (self.entry(key, timeline) for key, timeline in self.entries.items())

    def revised(
        self, sets: Mapping[Hashable, AddressSet], epoch: int, position: Position | None
    ) -> "ClassChange":
        """Follow `sets` from `epoch` on."""
        changes = {
            name: list(sets.get(name, EMPTY).since(self.sets.get(name, EMPTY)))
            for name in {**self.sets, **sets}
            if sets.get(name) is not self.sets.get(name)
        }
        if not any(changes.values()):
            return ClassChange(ClassMap(self.table, self.action, sets, self.entries, self.ids), [], [])
        finder = _Finder(self.entries)
        touched = self._reclassify(sets, changes, finder)
        dropped = {entry.prefix for each in changes.values() for entry, present in each if not present}
        gone = {
            _key(prefix.family, prefix.value, prefix.length)
            for prefix in dropped
            if not any(each.get(prefix) for each in sets.values())
        }
        ids = renumber(self.ids, (facts for facts in [*self.ids, *touched.values()] if facts), 1)
        wanted = {key: ids.get(facts, 0) for key, facts in touched.items()}
        entries, writes, deletes = self._rewrite(wanted, gone, finder, epoch)
        live = {timeline[2] for timeline in entries.values()}
        ids = {facts: number for facts, number in ids.items() if number in live}
        if len(entries) > layout.CLASS_PREFIXES:
            cause = f"the tables that rules test hold more than {layout.CLASS_PREFIXES} prefixes"
            raise ConfigError.at(position, cause)
        if len(ids) >= layout.CLASSES:
            raise ConfigError.at(position, f"tables overlap in more than {layout.CLASSES - 1} different ways")
        return ClassChange(ClassMap(self.table, self.action, sets, entries, ids), writes, deletes)

    def _reclassify(
        self,
        sets: Mapping[Hashable, AddressSet],
        changes: Mapping[Hashable, list[tuple[TableEntry, bool]]],
        finder: _Finder,
    ) -> dict[int, Facts]:
        """The new facts of each prefix at or inside one that changed."""
        own = {
            name: {
                _key(e.family, e.value, e.length): not e.negated if present else None for e, present in each
            }
            for name, each in changes.items()
        }
        keys = sorted(set(self.entries).union(*own.values()))
        meaning = {number: facts for facts, number in self.ids.items()}
        toggled = cache(lambda facts, name, member: facts | {name} if member else facts - {name})
        touched: dict[int, Facts] = {}
        for name, changed in own.items():
            for key in _inside(keys, changed):
                member = changed.get(key)
                if member is None:
                    member = sets.get(name, EMPTY).covers(_prefix(key))
                facts = touched.get(key)
                if facts is None:
                    facts = meaning.get(finder.class_of(key), _NO_FACTS)
                touched[key] = toggled(facts, name, member)
        return touched

    def _rewrite(
        self, wanted: Mapping[int, int], gone: set[int], finder: _Finder, epoch: int
    ) -> tuple[dict[int, Timeline], list[Update], list[Update]]:
        entries = dict(self.entries)
        writes: list[Update] = []
        for key, after in wanted.items():
            old = entries.get(key)
            if old is None or old[2] != after:
                entries[key] = epoch, finder.class_of(key), after
                writes.append((Change.MODIFY if old else Change.INSERT, self.entry(key, entries[key])))
        # By then each of these gives what the prefix around it gives, so no packet sees it go.
        deletes = [(Change.DELETE, self.entry(key, entries.pop(key))) for key in sorted(gone)]
        return entries, writes, deletes

    def settled(self) -> "ClassChange":
        """With no entry depending on the epoch any more, so that the epochs can start again."""
        flat = {key: (0, after, after) for key, (_, before, after) in self.entries.items() if before != after}
        result = ClassMap(self.table, self.action, self.sets, {**self.entries, **flat}, self.ids)
        return ClassChange(result, [(Change.MODIFY, self.entry(*item)) for item in flat.items()], [])

    def found(self, entries: Iterable[Entry], epoch: int) -> "ClassChange":
        """Its entries among those read from a switch, with any change that never took effect undone."""
        timelines: dict[int, Timeline] = {}
        writes: list[Update] = []
        for entry in entries:
            if entry.table != self.table or not entry.match:
                continue
            assert isinstance(entry.match[1], tuple)
            key = ((entry.match[0] == 6) << 128 | entry.match[1][0]) << 8 | entry.match[1][1]
            since, before, after = entry.params
            timelines[key] = since, before, after
            if since > epoch and before != after:
                timelines[key] = 0, before, before
                writes.append((Change.MODIFY, self.entry(key, timelines[key])))
        return ClassChange(ClassMap(self.table, self.action, entries=timelines), writes, [])

    def replacing(self, found: "ClassMap", epoch: int) -> "ClassChange":
        """Put this map in force from `epoch` on, in place of one whose classes mean nothing to us."""
        finder = _Finder(self.entries)
        gone = found.entries.keys() - self.entries.keys()
        wanted = {key: timeline[2] for key, timeline in self.entries.items()}
        wanted.update((key, finder.class_of(key)) for key in gone)
        entries, writes, deletes = found._rewrite(wanted, gone, _Finder(found.entries), epoch)
        return ClassChange(ClassMap(self.table, self.action, self.sets, entries, self.ids), writes, deletes)


@dataclass(frozen=True, slots=True)
class ClassChange:
    map: ClassMap
    writes: list[Update]
    """For before the new epoch."""
    deletes: list[Update]
    """For after it."""


def _inside(keys: list[int], prefixes: Iterable[int]) -> Iterator[int]:
    """Those of the sorted keys that are at or inside any of the prefixes."""
    end = 0
    for key in sorted(prefixes):
        start = max(end, bisect_left(keys, key, end))
        end = max(end, bisect_left(keys, (key & ~0xFF) + (1 << 136 - (key & 0xFF)), start))
        yield from keys[start:end]
