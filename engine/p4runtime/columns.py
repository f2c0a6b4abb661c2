"""Many entries of an exact or prefix table at once, as a row of limbs for each.

This takes only what tables.py would take, and makes the same commands. It leaves every refusal to that.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.common import protobuf, table_entries
from p4pf.common.protobuf import Flags, Numbers, Part, Spans
from p4pf.common.table_entries import EXACT, LPM, Run, Shape
from p4pf.engine import native
from p4pf.engine.native import Op
from p4pf.engine.translate.layout import ENTRY_HEAD, Lookup, Table
from p4pf.engine.translate.values import LIMB, limbs_for, ones

Limbs = NDArray[np.uint64]
_HEAD = native.COMMAND_HEAD.size // 8
_LOW_BITS = np.array([ones(count) for count in range(LIMB + 1)], np.uint64)


class Action(NamedTuple):
    code: int
    params: dict[int, tuple[int, int]]  # id -> (position in the entry, all ones)
    scope: int


def fits(table: Table) -> bool:
    prefixes = sum(key.kind == "lpm" for key in table.key)
    is_whole = all(key.width and key.mask == ones(key.width) for key in table.key)
    return bool(table.key) and table.lookup is not Lookup.LIST and prefixes <= 1 and is_whole


class Columns:
    def __init__(
        self, table: Table, address: int, field_ids: Sequence[int], actions: Mapping[int, Action]
    ) -> None:
        self._table, self._address, self._actions = table, address, actions
        self._free_bits = ENTRY_HEAD + table.key_limbs  # the limb that counts them
        kinds = (LPM if key.kind == "lpm" else EXACT for key in table.key)
        self.shape = Shape(
            list(zip(field_ids, kinds, strict=True)),
            {number: list(each.params) for number, each in actions.items()},
        )

    def commands(self, op: Op, run: Run, data: bytes) -> tuple[Limbs, Flags]:
        """A command for each entry, and which of them are valid."""
        commands = np.zeros((len(run.places), _HEAD + self._table.stride), np.uint64)
        head = native.COMMAND_HEAD.pack(op, 0, 8 * self._table.stride, self._address)
        commands[:, 0], commands[:, 1] = np.frombuffer(head, np.uint64)
        entries, valid = commands[:, _HEAD:], np.ones(len(commands), np.bool_)
        for key, (spans, lengths) in zip(self._table.key, run.keys, strict=True):
            value = _limbs(spans, data, key.width, valid)
            _put(entries, LIMB * ENTRY_HEAD + key.position, key.width, value)
            if lengths is not None:
                free = key.width - lengths
                valid &= (lengths > 0) & (free >= 0)
                for limb in range(value.shape[1]):
                    valid &= value[:, limb] & _LOW_BITS.take(free - LIMB * limb, mode="clip") == 0
                entries[:, self._free_bits] = free
        if op is not Op.DELETE:
            action = self._actions[run.action]
            entries[:, 0] = action.code
            for (position, full), spans in zip(action.params.values(), run.params, strict=True):
                _put(entries, position, full.bit_length(), _limbs(spans, data, full.bit_length(), valid))
        return commands, valid

    def entities(
        self, table_id: int, entries: Limbs, texts: Sequence[bytes], cookies: Sequence[int]
    ) -> Iterator[bytes]:
        """As parts of a ReadResponse, with the shortest form of each value."""
        codes = entries[:, 0].astype(np.uint32).astype(np.int64)
        for number, action in self._actions.items():
            rows = np.flatnonzero(codes == action.code)
            if not len(rows):
                continue
            chosen = entries[rows]
            params = [
                (each, _get(chosen, at, full.bit_length())) for each, (at, full) in action.params.items()
            ]
            cookie = np.array(cookies, np.uint64)[rows]
            entry = table_entries.entry(
                table_id,
                *self._matches(chosen),
                table_entries.action(number, params),
                table_entries.controller_metadata(cookie) if cookie.any() else b"",
                table_entries.metadata(protobuf.ending(list(map(texts.__getitem__, rows.tolist())))),
            )
            yield protobuf.packed(table_entries.entity(entry), len(rows))

    def _matches(self, entries: Limbs) -> Iterator[Part]:
        for key, (number, kind) in zip(self._table.key, self.shape.fields, strict=True):
            value = _get(entries, LIMB * ENTRY_HEAD + key.position, key.width)
            if kind == EXACT:
                yield table_entries.match(number, kind, value)
                continue
            lengths: Numbers = key.width - entries[:, self._free_bits].astype(np.int64)
            match = table_entries.match(number, kind, value, table_entries.prefix_length(lengths))
            yield protobuf.only(lengths != 0, match)


def _limbs(spans: Spans, data: bytes, width: int, valid: Flags) -> Limbs:
    """Lowest first, and no more than the longest string needs. Clears `valid` where a value doesn't fit."""
    most = limbs_for(width)
    rows, readable = spans.aligned(data, 8 * most + 8)
    valid &= readable
    if missing := -rows.shape[1] % 8:
        rows, given = np.zeros((len(rows), rows.shape[1] + missing), np.uint8), rows
        rows[:, missing:] = given
    value = rows.view(">u8")[:, ::-1].astype(np.uint64)
    for limb in range(width // LIMB, value.shape[1]):
        valid &= value[:, limb] <= _LOW_BITS[max(width - LIMB * limb, 0)]
    return value[:, :most]


def _put(entries: Limbs, position: int, width: int, value: Limbs) -> None:
    (first, shift), count = divmod(position, LIMB), value.shape[1]
    entries[:, first : first + count] |= value << np.uint64(shift) if shift else value
    if shift and (carried := min(count, limbs_for(shift + width) - 1)):
        entries[:, first + 1 : first + 1 + carried] |= value[:, :carried] >> np.uint64(LIMB - shift)


def _get(entries: Limbs, position: int, width: int) -> Part:
    (first, shift), count = divmod(position, LIMB), limbs_for(width)
    value = entries[:, first : first + count] >> np.uint64(shift)
    if shift and (carried := limbs_for(shift + width) - 1):
        value[:, :carried] |= entries[:, first + 1 : first + 1 + carried] << np.uint64(LIMB - shift)
    value[:, -1] &= _LOW_BITS[width - LIMB * (count - 1)]
    rows = value[:, ::-1].astype(">u8", order="C").view(np.uint8)
    return protobuf.trimmed(rows[:, -((width + 7) // 8) :])
