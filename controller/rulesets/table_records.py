"""The journal's records of what tables hold, of their ages and of their edits.

Prefixes are written as `{family: [block, ...]}`. A block is base64 of sorted rows: the address in network
order, a byte for the length, and a little-endian value. Journals before version 3 had lists of numbers.
"""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.entry_lists import code_of
from p4pf.compiler.evaluator import LiveTable
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.prefix_keys import KEY, Keys
from p4pf.compiler.prefix_maps import PrefixMap, V
from p4pf.controller.rulesets.tables import NO_EDITS, Ages, Edits

Blocks = dict[str, list[str]]

_BLOCK_ROWS = 1 << 16
_ADDRESS_BYTES = {"4": 4, "6": 16}


def encode(name: str, before: Mapping[TableKey, Any], key: TableKey, new: Any) -> Any:
    """The change to one table's value in a map called one of NAMES."""
    empty, encoder, _ = _KINDS[name]
    return encoder(before.get(key, empty), new)


def decoded(name: str, before: Mapping[TableKey, Any], changes: Iterable[Any]) -> list[tuple[Any, Any]]:
    """Pairs of a key and a change, with the new value for each change. None, for a table gone, stays."""
    empty, _, decoder = _KINDS[name]
    return [
        (key, None if change is None else decoder(before.get(tuple(key), empty), change))
        for key, change in changes
    ]


def _encode_table(old: LiveTable, new: LiveTable) -> dict[str, Any]:
    keys, standings, details = new.addresses.changes(old.addresses)
    return {
        "flags": [new.persist, new.const, new.counters],
        "standings": _pack(keys, standings),
        "details": [
            (each.family, each.value, each.length, each.negated, each.weight, each.interface)
            for each in details.values()
            if each.weight is not None or each.interface is not None
        ],
    }


def _decode_table(old: LiveTable, change: Mapping[str, Any]) -> LiveTable:
    if "put" in change:
        addresses = old.addresses.changed(map(_entry, change["put"]), map(_entry, change["remove"]))
    else:
        details = {code_of(entry): entry for entry in map(_entry, change["details"])}
        addresses = old.addresses.updated(*_unpack(change["standings"], np.int8), details)
    return LiveTable(addresses, *change["flags"])


def _entry(row: list[Any]) -> TableEntry:
    entry = TableEntry(Family(row[0]), *row[1:])
    if not (0 <= entry.length <= entry.family.bits and 0 <= entry.value < 1 << entry.family.bits):
        raise ValueError("not a prefix")
    return entry


def _encode_ages(old: Ages, new: Ages) -> list[Any]:
    return [new.cleared, new.filled, _pack(*new.others.since(old.others))]


def _decode_ages(old: Ages, change: list[Any]) -> Ages:
    cleared, filled, others = change
    return Ages(cleared, filled, _updated(old.others, others, np.float64))


def _encode_edits(old: Edits, new: Edits) -> Blocks:
    return _pack(*new.since(old))


def _decode_edits(old: Edits, change: Blocks | list[Any]) -> Edits:
    return _updated(old, change, np.int8)


def _updated(old: PrefixMap[V], change: Blocks | list[Any], kind: type[V]) -> PrefixMap[V]:
    if isinstance(change, dict):
        return old.updated(*_unpack(change, kind))
    return old.with_items({code_of(_entry(row)): old.absent if new is None else new for row, new in change})


def _row(family: str, kind: type[np.generic]) -> np.dtype[np.void]:
    value = np.dtype(kind).newbyteorder("<")
    return np.dtype([("address", np.uint8, _ADDRESS_BYTES[family]), ("length", np.uint8), ("value", value)])


def _pack(keys: Keys, values: NDArray[Any]) -> Blocks:
    cells, blocks = prefix_keys.rows(keys), {}
    fours = int(np.count_nonzero(cells[:, 0] == 4))
    for family, part in ("4", slice(fours)), ("6", slice(fours, None)):
        if len(own := cells[part]):
            rows = np.empty(len(own), _row(family, values.dtype.type))
            rows["address"], rows["length"] = own[:, 1 : 1 + _ADDRESS_BYTES[family]], own[:, -1]
            rows["value"] = values[part]
            blocks[family] = [
                base64.b64encode(rows[start : start + _BLOCK_ROWS].tobytes()).decode()
                for start in range(0, len(rows), _BLOCK_ROWS)
            ]
    return blocks


def _unpack(blocks: Blocks, kind: type[V]) -> tuple[Keys, NDArray[V]]:
    keys, values = [], [np.empty(0, kind)]
    for family in sorted(blocks):
        size = _ADDRESS_BYTES[family]
        rows = np.frombuffer(b"".join(map(base64.b64decode, blocks[family])), _row(family, kind))
        if (rows["length"] > 8 * size).any():
            raise ValueError("not a prefix")
        cells = np.zeros((len(rows), KEY.itemsize), np.uint8)
        cells[:, 0], cells[:, 1 : 1 + size], cells[:, -1] = int(family), rows["address"], rows["length"]
        keys.append(cells.view(KEY).ravel())
        values.append(rows["value"])
    if not prefix_keys.ascend(joined := prefix_keys.joined(keys)):
        raise ValueError("prefixes out of order")
    return joined, np.concatenate(values)


_KINDS: dict[str, tuple[Any, Any, Any]] = {
    "tables": (LiveTable(), _encode_table, _decode_table),
    "ages": (Ages(0, 0), _encode_ages, _decode_ages),
    "edits": (NO_EDITS, _encode_edits, _decode_edits),
}
NAMES = tuple(_KINDS)
