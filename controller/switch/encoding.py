"""Updates of P4 tables as the bytes of a WriteRequest, without a protobuf object for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice, repeat
from typing import Any, NamedTuple

import numpy as np
from finsy.proto import p4i, p4r

from p4pf.common import protobuf, table_entries
from p4pf.common.protobuf import Flags, Numbers, Part
from p4pf.compiler.entries import Block, Change, Column, Entry, Update
from p4pf.controller.switch.pipeline import Field, Pipeline, Table

PIECE_BYTES = 1 << 20
_RUN = 1024  # entries that are turned into columns at a time
_FEW = 6  # so many entries cost less one by one


class Piece(NamedTuple):
    table: str
    size: int
    data: bytes


def encode(pipeline: Pipeline, updates: Iterable[Update], most: Callable[[], int]) -> Iterator[Piece]:
    """In order. Each piece has at most `most()` entries, and takes a few milliseconds at worst."""
    for (change, name, _, _), run in groupby(updates, _kind):
        table = pipeline.table(name)
        while items := [item for _, item in islice(run, min(most(), _RUN))]:
            if isinstance(items[0], Entry) and items[0].match and len(items) > _FEW:
                yield from _pieces(table, change, *_columns(items), most)
                continue
            for item in items:
                if isinstance(item, Block):
                    yield from _pieces(table, change, item, 0, most)
                else:
                    data = table_entries.update(change, _entry(table, change, item, item.priority))
                    yield Piece(name, 1, protobuf.packed(data, 1))


def message(pipeline: Pipeline, change: Change, entry: Entry) -> p4r.WriteRequest:
    (piece,) = encode(pipeline, [(change, entry)], lambda: 1)
    return p4r.WriteRequest.FromString(piece.data)


def _kind(update: Update) -> tuple[Change, str, str, object]:
    change, item = update
    return change, item.table, item.action, item.match and type(item)


def _columns(entries: Sequence[Any]) -> tuple[Block, int | list[int]]:
    """Entries of one table and action, and their priorities."""
    tables, matches, actions, params, priorities, origins = zip(*entries, strict=True)
    keys: list[Any] = [
        tuple(map(_column, zip(*each, strict=True))) if isinstance(each[0], tuple) else _column(each)
        for each in zip(*matches, strict=True)
    ]
    values = tuple(map(_column, zip(*params, strict=True)))
    return Block(tables[0], len(entries), tuple(keys), actions[0], values, origins), _column(priorities)


def _column(values: tuple[int, ...]) -> int | list[int]:
    return values[0] if values.count(values[0]) == len(values) else list(values)


def _pieces(
    table: Table, change: Change, block: Block, priority: Column, most: Callable[[], int]
) -> Iterator[Piece]:
    def cut(column: Any) -> Any:
        if isinstance(column, tuple):
            return tuple(map(cut, column))
        return column if isinstance(column, int | str) else column[start : start + size]

    start, texts = 0, "" if change is Change.DELETE else block.origin
    while start < block.size:
        size, origin = min(block.size - start, most()), texts
        if isinstance(texts, str):
            longest = len(_text(texts))
        else:
            longest = 4 * max(map(len, texts[start : start + size]))
        size = min(size, PIECE_BYTES // (table.entry_bytes + longest) or 1)
        if not isinstance(texts, str):
            origin = texts[start : start + size]
        part = block._replace(match=cut(block.match), params=cut(block.params), origin=origin)
        data = table_entries.update(change, _entry(table, change, part, cut(priority)))
        yield Piece(table.name, size, protobuf.packed(data, size))
        start += size


def _entry(table: Table, change: Change, item: Entry | Block, priority: Column) -> Part:
    """A single entry is a block whose columns are all constant."""
    if item.match is None:
        fields: list[Part] = [table_entries.DEFAULT]
    else:
        fields = [_match(field, value) for field, value in zip(table.fields, item.match, strict=True)]
    if item.action and change is not Change.DELETE:
        action_id, param_ids = table.action(item.action)
        fields.append(table_entries.action(action_id, zip(param_ids, map(_value, item.params), strict=True)))
    if priority:
        fields.append(table_entries.priority(_numbers(priority)))
    if change is not Change.DELETE:
        fields.append(table_entries.metadata(_origins(item.origin)))
    return table_entries.entry(table.id, *fields)


def _match(field: Field, value: Column | tuple[Column, Column]) -> Part:
    """P4Runtime wants a field that matches everything left out."""
    if not isinstance(value, tuple):
        return table_entries.match(field.id, table_entries.EXACT, _value(value))
    first, second = value
    if field.kind == p4i.MatchField.LPM:
        lengths = _numbers(second)
        kind, wanted, rest = table_entries.LPM, lengths != 0, table_entries.prefix_length(lengths)
    elif field.kind == p4i.MatchField.TERNARY:
        kind, wanted, rest = table_entries.TERNARY, _differ(second, 0), table_entries.bound(_value(second))
    else:
        kind, rest = table_entries.RANGE, table_entries.bound(_value(second))
        wanted = _differ(first, 0) | _differ(second, field.top)
    return protobuf.only(wanted, table_entries.match(field.id, kind, _value(first), rest))


def _differ(column: Column, number: int) -> bool | Flags:
    return column != number if isinstance(column, int) else np.array([each != number for each in column])


def _value(column: Column) -> Part:
    """P4Runtime allows leading zeros, so a column has one width."""
    if isinstance(column, int):
        return column.to_bytes((column.bit_length() + 7) >> 3 or 1)
    if isinstance(column, np.ndarray):
        return protobuf.strings(column)
    width = (max(column).bit_length() + 7) >> 3 or 1
    data = b"".join(map(int.to_bytes, column, repeat(width)))
    return protobuf.strings(np.frombuffer(data, np.uint8).reshape(-1, width))


def _numbers(column: Column) -> int | Numbers:
    if isinstance(column, np.ndarray):
        return column.astype(np.int64) @ (1 << 8 * np.arange(column.shape[1])[::-1])
    return column if isinstance(column, int) else np.array(column, np.int64)


def _text(origin: str) -> bytes:
    return origin.encode("utf-8", "surrogatepass")


def _origins(origin: str | Sequence[str]) -> Part:
    if isinstance(origin, str):
        return _text(origin)
    return protobuf.ending(list(map(str.encode, origin, repeat("utf-8"), repeat("surrogatepass"))))
