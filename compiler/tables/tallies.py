"""Which counter each address has, in the pf tables that have `counters`. Mirrors p4src/stages/tally.p4."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from p4pf.compiler.addresses import Family, Prefix, TableRef
from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import AddressSet, Configuration, RuleRef
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.evaluator.walk import counts_tables
from p4pf.compiler.tables.layout import TALLIED_RULES, TALLIES
from p4pf.p4src.generated.layout import TALLIED_ADDRESSES

COUNTER = "addresses"

_ENDS = ("sources", "destinations")
_Ends = tuple[TableKey | None, TableKey | None]


def _number(key: TableKey | None) -> int:
    """A table's name on the switch. It needs no record, so it is the same after a restart."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8]) if key else 0


@dataclass(frozen=True, eq=False)
class Tallies:
    """Counting decides nothing, so these entries have no version."""

    rules: Mapping[RuleRef, _Ends] = field(default_factory=dict)
    sets: Mapping[TableKey, AddressSet] = field(default_factory=dict)
    slots: Mapping[int, Mapping[Prefix, int]] = field(default_factory=dict)

    def slots_of(self, path: str, name: str) -> Mapping[Prefix, int]:
        """Addresses have no slot while no rule names their table, or once all slots are taken."""
        return self.slots.get(_number((path, name)), {})

    def slots_since(self, old: "Tallies") -> list[int]:
        """The slots that have gone to new addresses, whose cells are to be zeroed."""
        return [
            slot
            for table, slots in self.slots.items()
            if slots is not old.slots.get(table)
            for prefix, slot in slots.items()
            if old.slots.get(table, {}).get(prefix) != slot
        ]

    @classmethod
    def found(cls, entries: Iterable[Entry]) -> "Tallies":
        """The slots in entries read from a switch, so that addresses keep their counts."""
        owners: dict[int, tuple[int, Prefix]] = {}
        for entry in entries:
            match entry.match:
                case (int(table), int(family), (value, length)):
                    owners[entry.params[0]] = table, Prefix(Family(family), unalign(family, value), length)
        slots: dict[int, dict[Prefix, int]] = {}
        for slot, (table, prefix) in owners.items():
            slots.setdefault(table, {})[prefix] = slot
        return cls(slots=slots)

    def revised(self, configuration: Configuration) -> "Tallies":
        if not (configuration.counts_tables or self.slots):
            return self
        retired = (ref for ref in self.rules if configuration.registry.rule(ref.id) is ref)
        refs = dict.fromkeys(
            ref for ref in (*configuration.refs(), *retired) if counts_tables(configuration, ref)
        )
        rules = {ref: _ends(configuration, ref) for ref in islice(refs, TALLIED_RULES)}
        sets = {key: configuration.tables[key].addresses for ends in rules.values() for key in ends if key}
        if rules == self.rules and sets == self.sets and len(sets) == len(self.slots):
            return self
        return Tallies(rules, sets, self._assign(sets))

    def _assign(self, sets: Mapping[TableKey, AddressSet]) -> dict[int, Mapping[Prefix, int]]:
        slots: dict[int, Mapping[Prefix, int]] = {}
        for key, addresses in sets.items():
            old = self.slots_of(*key)
            same = addresses is self.sets.get(key)
            slots[_number(key)] = old if same else {p: slot for p, slot in old.items() if addresses.get(p)}
        taken = {slot for each in slots.values() for slot in each.values()}
        free = (slot for slot in range(TALLIED_ADDRESSES) if slot not in taken)
        for key, addresses in sets.items():
            kept = slots[_number(key)]
            if len(kept) < len(addresses):
                new = (prefix for entry in addresses if (prefix := entry.prefix) not in kept)
                slots[_number(key)] = {**kept, **dict(zip(new, free, strict=False))}
        return slots

    def entries(self, unlike: "Tallies | None" = None) -> Iterator[Entry]:
        """With `unlike`, at least the entries that it lacks."""
        for ref, ends in self.rules.items():
            for tally in TALLIES:
                yield Entry(f"{tally}.rule_tables", (ref.id,), "names", tuple(map(_number, ends)))
        for end, table in self._uses():
            same = unlike.slots[table] if unlike and (end, table) in unlike._uses() else {}
            for prefix, slot in self.slots[table].items() if same is not self.slots[table] else ():
                if same.get(prefix) != slot:
                    key = table, int(prefix.family), (align(prefix.family, prefix.value), prefix.length)
                    yield from (Entry(f"{tally}.{end}", key, "count", (slot,)) for tally in TALLIES)

    def _uses(self) -> dict[tuple[str, int], None]:
        keys = dict.fromkeys(pair for ends in self.rules.values() for pair in zip(_ENDS, ends, strict=True))
        return dict.fromkeys((end, _number(key)) for end, key in keys if key)


def _ends(configuration: Configuration, ref: RuleRef) -> _Ends:
    src, dst = (
        configuration.table_key(ref.path, address.name)
        if isinstance(address, TableRef) and configuration.table(ref.path, address.name).counters
        else None
        for address in (ref.rule.src.address, ref.rule.dst.address)
    )
    return src, dst
