"""Which counter each address has, in the pf tables that have `counters`. Mirrors p4src/stages/tally.p4."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Prefix, TableRef
from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.entries import Entry
from p4pf.compiler.entry_lists import entry_of
from p4pf.compiler.evaluator import AddressSet, Anchor, Configuration, RuleRef
from p4pf.compiler.evaluator.anchors import per_anchor
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.evaluator.walk import counts_tables
from p4pf.compiler.prefix_keys import NO_KEYS, Code, Keys
from p4pf.compiler.prefix_maps import PrefixMap
from p4pf.compiler.tables.class_tables import name_of
from p4pf.compiler.tables.layout import TALLIED_RULES, TALLIES
from p4pf.p4src.generated.layout import TALLIED_ADDRESSES

COUNTER = "addresses"

_ENDS = ("sources", "destinations")
_Ends = tuple[TableKey | None, TableKey | None]
_Slots = PrefixMap[np.int32]
_NO_SLOTS = PrefixMap(np.int32(-1))


def _number(key: TableKey | None) -> int:
    """A table's name on the switch. It needs no record, so it is the same after a restart."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8]) if key else 0


@per_anchor
def _testing_tables(anchor: Anchor) -> list[RuleRef]:
    refs = (ref for ref in anchor.refs() if not ref.rule.ether)
    return [ref for ref in refs if TableRef in (type(ref.rule.src.address), type(ref.rule.dst.address))]


@dataclass(frozen=True, eq=False)
class Tallies:
    """Counting decides nothing, so these entries have no version."""

    rules: Mapping[RuleRef, _Ends] = field(default_factory=dict)
    sets: Mapping[TableKey, AddressSet] = field(default_factory=dict)
    slots: Mapping[int, _Slots] = field(default_factory=dict)
    taken: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(TALLIED_ADDRESSES, np.bool_))
    waiting: Mapping[TableKey, Keys] = field(default_factory=dict)
    """Next in line for a slot. Some may have left their table since, or have got one."""
    basis: tuple[object, ...] = ()
    """What `rules` follow from."""

    def slots_of(self, path: str, name: str, keys: Keys | None = None) -> dict[Prefix, int]:
        """Of all addresses, or of some. They have none while no rule names their table, or all are taken."""
        slots = self.slots.get(_number((path, name)), _NO_SLOTS)
        pairs = slots.items() if keys is None else _filled(keys, slots.at(keys))
        return {entry_of(code).prefix: slot for code, slot in pairs}

    def slots_since(self, old: "Tallies") -> list[int]:
        """The slots that have gone to new addresses, whose cells are to be zeroed."""
        changes = (slots.since(old.slots.get(table, _NO_SLOTS)) for table, slots in self.slots.items())
        return [slot for _, slots in changes for slot in slots[slots >= 0].tolist()]

    @classmethod
    def found(cls, entries: Iterable[Entry]) -> "Tallies":
        """The slots in entries read from a switch, so that addresses keep their counts."""
        owners: dict[int, tuple[int, Code]] = {}
        for entry in entries:
            match entry.match:
                case (int(table), int(family), (value, length)):
                    owners[entry.params[0]] = (
                        table,
                        prefix_keys.code_of(family, unalign(family, value), length),
                    )
        slots: dict[int, dict[Code, int]] = {}
        for slot, (table, code) in owners.items():
            slots.setdefault(table, {})[code] = slot
        result = cls(slots={table: _NO_SLOTS.with_items(own) for table, own in slots.items()})
        result.taken[[slot for own in slots.values() for slot in own.values()]] = True
        return result

    def revised(self, configuration: Configuration) -> "Tallies":
        if not (configuration.counts_tables or self.slots):
            return self
        known = [ref for ref in self.rules if configuration.registry.rule(ref.id) is ref]
        basis = configuration.anchors, {key: table.counters for key, table in configuration.tables.items()}
        rules = self.rules
        if basis != self.basis or len(known) < len(rules):
            loaded = (ref for anchor in configuration.anchors.values() for ref in _testing_tables(anchor))
            # A rule that is loaded again may have taken over its id.
            retired = (ref for ref in known if ref.id not in configuration.by_id)
            refs = (ref for ref in chain(loaded, retired) if counts_tables(configuration, ref))
            rules = {ref: _ends(configuration, ref) for ref in islice(refs, TALLIED_RULES)}
            rules = self.rules if rules == self.rules else rules
        sets = {key: configuration.tables[key].addresses for ends in rules.values() for key in ends if key}
        if rules is self.rules and sets == self.sets and basis == self.basis:
            return self
        return Tallies(rules, sets, *self._assign(sets), basis)

    def _assign(
        self, sets: Mapping[TableKey, AddressSet]
    ) -> tuple[dict[int, _Slots], NDArray[np.bool_], dict[TableKey, Keys]]:
        taken, slots, waiting = self.taken.copy(), {}, {}
        for table in self.slots.keys() - map(_number, sets):
            taken[self.slots[table].arrays()[1]] = False
        newcomers = {}
        for key, addresses in sets.items():
            own = self.slots.get(_number(key), _NO_SLOTS)
            keys = addresses.differing(self.sets[key]) if key in self.sets else own.arrays()[0]
            held, stay = own.at(keys), addresses.has(keys)
            gone = (held >= 0) & ~stay
            taken[held[gone]] = False
            slots[_number(key)] = own.updated(keys[gone], np.full_like(held[gone], own.absent))
            newcomers[key] = keys[(held < 0) & stay]
        for key, addresses in sets.items():
            own, line = slots[_number(key)], self.waiting.get(key, NO_KEYS)
            own, _ = _seated(own, addresses, newcomers[key], taken)
            own, line = _seated(own, addresses, line, taken)
            if len(own) < len(addresses) and not taken.all():
                # No more than TALLIED_ADDRESSES of these have a slot, so the rest can fill all that are free.
                first = addresses.keys[: 2 * TALLIED_ADDRESSES]
                own, line = _seated(own, addresses, first[own.at(first) < 0], taken)
            slots[_number(key)], waiting[key] = own, line
        return slots, taken, waiting

    def entries(self, unlike: "Tallies | None" = None) -> Iterator[Entry]:
        """With `unlike`, at least the entries that it lacks."""
        for ref, ends in () if unlike and unlike.rules is self.rules else self.rules.items():
            for tally in TALLIES:
                params = tuple(map(_number, ends))
                yield Entry(f"{tally}.rule_tables", (ref.id,), "names", params, origin=str(ref.rule.position))
        names = {_number(key): name_of(key) for key in self.sets}
        shared = unlike._uses() if unlike else {}
        for end, table in self._uses():
            same = unlike.slots[table] if unlike and (end, table) in shared else _NO_SLOTS
            for code, slot in _filled(*self.slots[table].since(same)):
                entry = entry_of(code)
                key = table, int(entry.family), (align(entry.family, entry.value), entry.length)
                yield from (
                    Entry(f"{tally}.{end}", key, "count", (slot,), 0, names.get(table, ""))
                    for tally in TALLIES
                )

    def _uses(self) -> dict[tuple[str, int], None]:
        keys = dict.fromkeys(pair for ends in self.rules.values() for pair in zip(_ENDS, ends, strict=True))
        return dict.fromkeys((end, _number(key)) for end, key in keys if key)


def _filled(keys: Keys, slots: NDArray[np.int32]) -> Iterator[tuple[Code, int]]:
    return prefix_keys.pairs(keys[slots >= 0], slots[slots >= 0])


def _seated(own: _Slots, addresses: AddressSet, line: Keys, taken: NDArray[np.bool_]) -> tuple[_Slots, Keys]:
    """The first in line get the lowest free slots, which become taken. Returns the rest of the line."""
    while len(line) and len(own) < len(addresses) and len(free := np.flatnonzero(~taken)):
        keys, line = line[: len(free)], line[len(free) :]
        keys = keys[addresses.has(keys) & (own.at(keys) < 0)]
        taken[free[: len(keys)]] = True
        own = own.updated(keys, free[: len(keys)].astype(np.int32))
    return own, line


def _ends(configuration: Configuration, ref: RuleRef) -> _Ends:
    src, dst = (
        configuration.table_key(ref.path, address.name)
        if isinstance(address, TableRef) and configuration.table(ref.path, address.name).counters
        else None
        for address in (ref.rule.src.address, ref.rule.dst.address)
    )
    return src, dst
