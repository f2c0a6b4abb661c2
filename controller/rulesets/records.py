"""Journal records: the difference between two versions of what is live, as JSON values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from p4pf.compiler.evaluator import Anchor, Configuration, Registry, RuleList, RuleRef
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect
from p4pf.controller.rulesets import codec, rule_records, table_records, trial
from p4pf.controller.rulesets.codec import Text
from p4pf.controller.rulesets.live import Live, Loader, Net, Origin
from p4pf.controller.rulesets.rule_records import Load

Delta = dict[str, Any]
K = TypeVar("K")
V = TypeVar("V")

_COSTLY_BYTES = 1 << 14


@dataclass(frozen=True)
class Version:
    """A `Live`, with its registry's numbers as they were then: the registry goes on changing."""

    live: Live
    numbers: Mapping[str, Any]
    refs: Mapping[tuple[int, str], Sequence[RuleRef]]
    earlier_net: Net | None = None
    """The network to go back to, while another is on trial."""

    @classmethod
    def of(cls, live: Live, draft: int | None = None) -> Version:
        saved, earlier_net = trial.to_save(live)
        registry = live.config.registry
        return cls(saved, registry.dump(draft), registry.refs(draft), earlier_net)

    def maps(self) -> dict[str, Mapping[Any, Any]]:
        live, config = self.live, self.live.config
        return {
            "values": {
                "net": live.net,
                "options": config.options,
                "queue_trees": config.queues,
                "status": [config.enabled, live.since],
                "expired": sorted(config.expired),
                "registry": [self.numbers["format"], self.numbers["serial"]],
                "origin": list(live.origin or ()),
                "logins": sorted(live.logins),
                "leads": live.leads,
                "unconfirmed": list(live.unconfirmed),
                "earlier_net": self.earlier_net or [],
            },
            "loads": {(serial, path): ids for serial, path, ids in self.numbers["loads"]},
            "sets": dict(self.numbers["sets"]),
            "tags": dict(self.numbers["tags"]),
            "queues": dict(self.numbers["queues"]),
            "anchors": config.anchors,
            "loaders": live.loaders,
            "tables": config.tables,
            "ages": live.ages,
            "edits": live.edits,
        }


def _same(old: object, new: object) -> bool:
    return old is new or old == new


def _changes(old: Mapping[K, V], new: Mapping[K, V], encode: Callable[[K, V], Any]) -> list[tuple[K, Any]]:
    """Pairs of a key and its new value, which is None for a key that has gone."""
    if old is new:
        return []
    changed = [(key, encode(key, value)) for key, value in new.items() if not _same(old.get(key), value)]
    return [(key, None) for key in old.keys() - new.keys()] + changed


Encoded = dict[tuple[str, Any], tuple[tuple[Any, ...], Text]]
"""By map and key: what a large change was made from, and its text."""


def difference(old: Version | None, new: Version, encoded: Encoded) -> Delta:
    """It takes from `encoded` what still holds, and adds to it what was costly."""
    after = new.maps()
    before = old.maps() if old else {name: {} for name in after}
    encoders: dict[str, Callable[[Any, Any], Any]] = {
        "values": lambda _, value: _encode_value(value),
        "loads": lambda key, ids: rule_records.encode(new.refs.get(key, ()), before["loads"].get(key), ids),
        "anchors": lambda _, anchor: _encode_anchor(anchor),
    }
    encoders |= {name: partial(table_records.encode, name, before[name]) for name in table_records.NAMES}

    def text(name: str, key: Any, value: Any) -> Text:
        # A load that is taken back leaves its serial and its ids to the next.
        source = before[name].get(key), value, name == "loads" and value and new.refs.get(key, [])[:1]
        if (known := encoded.get((name, key))) and all(map(_same, known[0], source)):
            return known[1]
        pieces = codec.pieces_of(encoders.get(name, _as_is)(key, value))
        if sum(map(len, pieces)) > _COSTLY_BYTES:
            encoded[name, key] = source, pieces
        return pieces

    record = {name: _changes(before[name], after[name], partial(text, name)) for name in after}
    return {name: [_pair(*change) for change in changes] for name, changes in record.items() if changes}


def forget_written(encoded: Encoded, version: Version) -> None:
    maps = version.maps() if encoded else {}
    for (name, key), (source, _) in encoded.copy().items():
        if _same(maps[name].get(key), source[1]):
            encoded.pop((name, key), None)


def _pair(key: Any, value: Text | None) -> Text:
    return Text([f"[{codec.dumps(key)},".encode(), *(value or [b"null"]), b"]"])


def _as_is(key: Any, value: Any) -> Any:
    return value


def _encode_value(value: Any) -> Any:
    if isinstance(value, Net):
        return [value.file, value.text, value.ids]
    return value if isinstance(value, list) else codec.encode(value)


def _decode_net(file: str, text: str, ids: Mapping[str, int]) -> Net:
    return Net(file, text, parse_network(text, file, ids))


def _encode_anchor(anchor: Anchor) -> list[Any]:
    filled = [kind.value for kind, refs in anchor.lists.items() if refs]
    return [anchor.serial, anchor.dialect.value, filled, sorted(anchor.defined_tables)]


def _decode_anchor(registry: Registry, loads: Mapping[tuple[int, str], Load], path: str, data: Any) -> Anchor:
    serial, dialect, filled, defined = data
    refs = [ref for own in (loads[serial, path].ids if filled else ()) if (ref := registry.rule(own))]
    lists = {
        kind: tuple(ref for ref in refs if ref.list is kind) if kind.value in filled else ()
        for kind in RuleList
    }
    return Anchor(path, Dialect(dialect), lists, frozenset(defined), serial)


def _key(data: Any) -> Any:
    return tuple(data) if isinstance(data, list) else data


def _update(target: dict[Any, Any], changes: Iterable[tuple[Any, Any]]) -> None:
    for key, value in changes:
        if value is None:
            del target[_key(key)]
        else:
            target[_key(key)] = value


class Replay:
    """Adds up records. Raises LookupError, TypeError or ValueError on what `difference` did not write."""

    def __init__(self) -> None:
        names = ("values", "loads", "sets", "tags", "queues", "anchors", "loaders", "tables", "ages", "edits")
        self._maps: dict[str, dict[Any, Any]] = {name: {} for name in names}

    def add(self, record: Delta) -> None:
        for name, changes in record.items():
            held = self._maps[name]
            if name == "loads":
                changes = [
                    (key, new and rule_records.merged(held.get(_key(key)), new)) for key, new in changes
                ]
            elif name in table_records.NAMES:
                changes = table_records.decoded(name, held, changes)
            _update(held, changes)

    def result(self) -> Live:
        maps, values = self._maps, self._maps["values"]
        net = _decode_net(*values["net"])
        enabled, since = values["status"]
        loads = {key: rule_records.decode(record) for key, record in maps["loads"].items()}
        registry = self._registry(loads)
        config = Configuration(
            net.network,
            registry,
            anchors={
                path: _decode_anchor(registry, loads, path, data) for path, data in maps["anchors"].items()
            },
            tables=maps["tables"],
            options=codec.decode(values["options"]),
            expired=frozenset(values["expired"]),
            enabled=enabled,
            queues=codec.decode(values.get("queue_trees", [])),
        )
        live = Live(
            config,
            net,
            since,
            maps["ages"],
            {path: Loader(*data) for path, data in maps["loaders"].items()},
            maps["edits"],
            # Version 1 has no edits, and none of these.
            Origin(*values["origin"]) if values.get("origin") else None,
            frozenset(map(tuple, values.get("logins", ()))),
            values.get("leads", False),
            unconfirmed=tuple(values.get("unconfirmed", ())),
        )
        earlier_net = values.get("earlier_net")
        return trial.from_saved(live, _decode_net(*earlier_net) if earlier_net else None)

    def _registry(self, loads: Mapping[tuple[int, str], Load]) -> Registry:
        """With the unloaded rules too, which states may still name."""
        version, serial = self._maps["values"]["registry"]
        numbers = [[*key, load.ids] for key, load in loads.items()]
        named = {name: list(self._maps[name].items()) for name in ("sets", "tags", "queues")}
        registry = Registry({"format": version, "serial": serial, "loads": numbers, **named})
        for (serial, path), load in loads.items():
            if load.rules:
                registry.enroll(serial, path, load.rules)
        return registry
