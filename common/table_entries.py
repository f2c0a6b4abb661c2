"""P4Runtime's TableEntry on the wire, by columns. The field numbers are those of p4runtime.proto."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.common.protobuf import Numbers, Part, Reader, Spans, Split, groups, joined, nested, number

ELASTIC = "elastic"
"""A table annotated `@elastic(N)` holds N entries on a switch that names this among its capabilities."""

EXACT, TERNARY, LPM, RANGE = 2, 3, 4, 6  # in FieldMatch
UPDATES = 4  # in WriteRequest
ENTITIES = 1  # in ReadResponse
_TABLE_ENTRY = 2  # in Entity
_TABLE_ID, _MATCH, _ACTION, _PRIORITY, _CONTROLLER_METADATA, _IS_DEFAULT, _METADATA = 1, 2, 3, 4, 5, 8, 11
DEFAULT = number(_IS_DEFAULT, 1)


def elastic_size(annotations: Iterable[str]) -> int:
    """The N of `@elastic(N)`, or 0."""
    found = (re.fullmatch(rf"@{ELASTIC}\(\s*([0-9]{{1,18}})\s*\)", each) for each in annotations)
    return max((int(each[1]) for each in found if each), default=0)


def match(field_id: int, kind: int, value: Part, second: Part = b"") -> Part:
    """`second` is a `prefix_length` or a `bound`."""
    return nested(_MATCH, number(1, field_id), nested(kind, nested(1, value), second))


def prefix_length(length: int | Numbers) -> Part:
    return number(2, length)


def bound(value: Part) -> Part:
    """A mask, or the upper end of a range."""
    return nested(2, value)


def action(action_id: int, params: Iterable[tuple[int, Part]]) -> Part:
    fields = [nested(4, number(2, param_id), nested(3, value)) for param_id, value in params]
    return nested(_ACTION, nested(1, number(1, action_id), *fields))


def priority(value: int | Numbers) -> Part:
    return number(_PRIORITY, value)


def controller_metadata(value: NDArray[np.uint64]) -> Part:
    return number(_CONTROLLER_METADATA, value)


def metadata(text: Part) -> Part:
    return nested(_METADATA, text) if text else b""


def entry(table_id: int, *fields: Part) -> Part:
    return joined(number(_TABLE_ID, table_id), *fields)


def update(kind: int, table_entry: Part) -> Part:
    """As a field of a WriteRequest."""
    return nested(UPDATES, number(1, kind), nested(2, nested(_TABLE_ENTRY, table_entry)))


def entity(table_entry: Part) -> Part:
    """As a field of a ReadResponse."""
    return nested(ENTITIES, nested(_TABLE_ENTRY, table_entry))


class Shape(NamedTuple):
    """What the usual entry of an exact or LPM table has, in this order."""

    fields: Sequence[tuple[int, int]]  # each an id, and EXACT or LPM
    actions: Mapping[int, Sequence[int]]  # the ids of each one's parameters


class Run(NamedTuple):
    """Entries of one table and action. They are well-formed, but their values are unchecked."""

    places: Numbers
    """In their message."""
    keys: list[tuple[Spans, Numbers | None]]
    """Each with its prefix lengths."""
    action: int
    """0 if they have none."""
    params: list[Spans]
    metadata: Spans


def updates_in(request: Split, shapes: Mapping[int, Shape], fewest: int) -> Iterator[tuple[int, int, Run]]:
    """The usual ones, with their type and table. Any other is left for protobuf's own parser."""
    reader = Reader(request.data, request.starts, request.ends)
    kinds = reader.number(1)
    reader.enter(2)
    for key, run in _entries(reader, kinds << 32, shapes, fewest):
        yield key >> 32, key & 0xFFFFFFFF, run


def entities_in(response: Split, shapes: Mapping[int, Shape], fewest: int) -> Iterator[tuple[int, Run]]:
    """Likewise, with their table."""
    return _entries(Reader(response.data, response.starts, response.ends), 0, shapes, fewest)


def _entries(
    reader: Reader, kinds: int | Numbers, shapes: Mapping[int, Shape], fewest: int
) -> Iterator[tuple[int, Run]]:
    reader.enter(_TABLE_ENTRY)
    tables = reader.number(_TABLE_ID)
    for key, rows in groups(kinds | tables, reader.valid, fewest):
        if shape := shapes.get(key & 0xFFFFFFFF):
            for run in _runs(reader.of(rows), np.arange(len(tables))[rows], shape, fewest):
                yield key, run


def _runs(keyed: Reader, places: Numbers, shape: Shape, fewest: int) -> Iterator[Run]:
    keys = [_read_match(keyed, *field) for field in shape.fields]
    acting = keyed.of(slice(None))
    acting.enter(_ACTION)
    acting.enter(1)
    for action_id, rows in groups(acting.number(1) * acting.valid, keyed.valid, fewest):
        if action_id and action_id not in shape.actions:
            continue
        reader, params = (acting if action_id else keyed).of(rows), []
        if action_id:
            params = [_read_param(reader, param_id) for param_id in shape.actions[action_id]]
            reader.leave(2)
        texts = reader.last_string(_METADATA)
        reader.leave_all()
        if reader.valid.any():
            kept = slice(None) if reader.valid.all() else reader.valid
            yield Run(
                places[rows][kept],
                [
                    (each.of(rows).of(kept), sizes if sizes is None else sizes[rows][kept])
                    for each, sizes in keys
                ],
                action_id,
                [each.of(kept) for each in params],
                texts.of(kept),
            )


def _read_match(reader: Reader, field_id: int, kind: int) -> tuple[Spans, Numbers | None]:
    reader.enter(_MATCH)
    reader.constant(1, field_id)
    reader.enter(kind)
    found = reader.string(1), reader.number(2) if kind == LPM else None
    reader.leave(2)
    return found


def _read_param(reader: Reader, param_id: int) -> Spans:
    reader.enter(4)
    reader.constant(2, param_id)
    value = reader.string(3)
    reader.leave()
    return value
