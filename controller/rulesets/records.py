"""Journal records: the difference between two versions of what is live, as JSON values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.evaluator import AddressSet, Anchor, Configuration, LiveTable, Registry, RuleList
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect
from p4pf.controller.rulesets import codec
from p4pf.controller.rulesets.live import Live, Loader, Net, Origin
from p4pf.controller.rulesets.tables import Ages

Delta = dict[str, Any]
K = TypeVar("K")
V = TypeVar("V")

_FAMILIES = {family.value: family for family in Family}


@dataclass(frozen=True)
class Version:
    """A `Live`, with its registry's numbers as they were then: the registry goes on changing."""

    live: Live
    numbers: Mapping[str, Any]

    @classmethod
    def of(cls, live: Live) -> Version:
        return cls(live, live.config.registry.dump())

    def maps(self) -> dict[str, Mapping[Any, Any]]:
        live, config = self.live, self.live.config
        return {
            "values": {
                "net": live.net,
                "options": config.options,
                "status": [config.enabled, live.since],
                "expired": sorted(config.expired),
                "registry": [self.numbers["format"], self.numbers["serial"]],
                "origin": list(live.origin or ()),
                "logins": sorted(live.logins),
                "leads": live.leads,
            },
            "loads": {(serial, path): ids for serial, path, ids in self.numbers["loads"]},
            "sets": dict(self.numbers["sets"]),
            "tags": dict(self.numbers["tags"]),
            "anchors": config.anchors,
            "loaders": live.loaders,
            "tables": config.tables,
            "ages": live.ages,
            "edits": live.edits,
        }


def _changes(old: Mapping[K, V], new: Mapping[K, V], encode: Callable[[K, V], Any]) -> list[tuple[K, Any]]:
    """Pairs of a key and its new value, which is None for a key that has gone."""
    if old is new:
        return []
    changed = [(key, encode(key, value)) for key, value in new.items() if old.get(key) != value]
    return [(key, None) for key in old.keys() - new.keys()] + changed


def difference(old: Version | None, new: Version) -> Delta:
    after = new.maps()
    before = old.maps() if old else {name: {} for name in after}
    registry = new.live.config.registry
    encoders: dict[str, Callable[[Any, Any], Any]] = {
        "values": lambda _, value: _encode_value(value),
        "loads": lambda _, ids: [_encode_rule(registry, own) for own in ids],
        "anchors": lambda _, anchor: _encode_anchor(anchor),
        "tables": lambda key, table: _encode_table(before["tables"].get(key, LiveTable()), table),
        "ages": lambda key, ages: _encode_ages(before["ages"].get(key, Ages(0, 0)), ages),
        "edits": lambda key, edits: _changes(before["edits"].get(key, {}), edits, _as_is),
    }
    record = {name: _changes(before[name], after[name], encoders.get(name, _as_is)) for name in after}
    return {name: changes for name, changes in record.items() if changes}


def _as_is(key: Any, value: Any) -> Any:
    return value


def _encode_value(value: Any) -> Any:
    if isinstance(value, Net):
        return [value.file, value.text, value.ids]
    return value if isinstance(value, list) else codec.encode(value)


def _encode_rule(registry: Registry, own: int) -> list[Any]:
    ref = registry.rule(own)
    return [own] if ref is None else [own, ref.list.value, ref.number, codec.encode(ref.rule)]


def _encode_anchor(anchor: Anchor) -> list[Any]:
    filled = [kind.value for kind, refs in anchor.lists.items() if refs]
    return [anchor.serial, anchor.dialect.value, filled, sorted(anchor.defined_tables)]


def _encode_table(old: LiveTable, new: LiveTable) -> Delta:
    record: Delta = {"flags": [new.persist, new.const, new.counters], "put": [], "remove": []}
    for entry, present in new.addresses.since(old.addresses):
        plain = not entry.negated and entry.weight is None and entry.interface is None
        extras = () if plain else (entry.negated, entry.weight, entry.interface)
        record["put" if present else "remove"].append((entry.family, entry.value, entry.length, *extras))
    return record


def _encode_ages(old: Ages, new: Ages) -> list[Any]:
    return [new.cleared, new.filled, _changes(old.later, new.later, _as_is)]


def _key(data: Any) -> Any:
    return tuple(data) if isinstance(data, list) else data


def _update(target: dict[Any, Any], changes: Iterable[tuple[Any, Any]]) -> None:
    for key, value in changes:
        if value is None:
            del target[_key(key)]
        else:
            target[_key(key)] = value


# The maps that hold a map for each table, and where a record has the changes to that one.
_INNER: dict[str, Callable[[Any], Any]] = {
    "tables": lambda rows: [(r[:3], None) for r in rows["remove"]] + [(r[:3], r) for r in rows["put"]],
    "ages": lambda ages: ages[2],
    "edits": lambda edits: edits,
}


class Replay:
    """Adds up records. Raises LookupError, TypeError or ValueError on what `difference` did not write."""

    def __init__(self) -> None:
        names = ("values", "loads", "sets", "tags", "anchors", "loaders", "tables", "ages", "edits")
        self._maps: dict[str, dict[Any, Any]] = {name: {} for name in names}
        self._inner: dict[str, dict[TableKey, dict[Any, Any]]] = {name: {} for name in _INNER}

    def add(self, record: Delta) -> None:
        for name, changes in record.items():
            _update(self._maps[name], changes)
            for key, change in changes if name in _INNER else ():
                if change is None:
                    del self._inner[name][_key(key)]
                else:
                    _update(self._inner[name].setdefault(_key(key), {}), _INNER[name](change))

    def result(self) -> Live:
        maps, values = self._maps, self._maps["values"]
        file, text, ids = values["net"]
        net = Net(file, text, parse_network(text, file, ids))
        enabled, since = values["status"]
        registry = self._registry()
        config = Configuration(
            net.network,
            registry,
            anchors={path: self._anchor(registry, path, *data) for path, data in maps["anchors"].items()},
            tables={key: self._table(key, data["flags"]) for key, data in maps["tables"].items()},
            options=codec.decode(values["options"]),
            expired=frozenset(values["expired"]),
            enabled=enabled,
        )
        ages = {key: Ages(data[0], data[1], self._inner["ages"][key]) for key, data in maps["ages"].items()}
        return Live(
            config,
            net,
            since,
            ages,
            {path: Loader(*data) for path, data in maps["loaders"].items()},
            self._inner["edits"],
            # Version 1 has no edits, and none of these.
            Origin(*values["origin"]) if values.get("origin") else None,
            frozenset(map(tuple, values.get("logins", ()))),
            values.get("leads", False),
        )

    def _registry(self) -> Registry:
        """With the unloaded rules too, which states may still name."""
        loads = self._maps["loads"]
        version, serial = self._maps["values"]["registry"]
        numbers = [[*key, [row[0] for row in rows]] for key, rows in loads.items()]
        sets, tags = (list(self._maps[name].items()) for name in ("sets", "tags"))
        registry = Registry(
            {"format": version, "serial": serial, "loads": numbers, "sets": sets, "tags": tags}
        )
        for (serial, path), rows in loads.items():
            if all(len(row) > 1 for row in rows):
                rules = [(RuleList(kind), number, codec.decode(rule)) for _, kind, number, rule in rows]
                registry.enroll(serial, path, rules)
        return registry

    def _anchor(
        self, registry: Registry, path: str, serial: int, dialect: str, filled: list[str], defined: list[str]
    ) -> Anchor:
        rows = self._maps["loads"][serial, path] if filled else []
        refs = [ref for row in rows if row[1] in filled and (ref := registry.rule(row[0]))]
        lists = {kind: tuple(ref for ref in refs if ref.list is kind) for kind in RuleList}
        return Anchor(path, Dialect(dialect), lists, frozenset(defined), serial)

    def _table(self, key: TableKey, flags: list[bool]) -> LiveTable:
        entries = (TableEntry(_FAMILIES[row[0]], *row[1:]) for row in self._inner["tables"][key].values())
        return LiveTable(AddressSet(entries), *flags)
