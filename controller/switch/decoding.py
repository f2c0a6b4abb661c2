"""The entries in the bytes of a ReadResponse, without a protobuf object for each."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from finsy.proto import p4i, p4r

from p4pf.common import protobuf, table_entries
from p4pf.common.protobuf import Spans
from p4pf.common.table_entries import Run, Shape
from p4pf.compiler.entries import Entry
from p4pf.controller.switch.pipeline import Pipeline, Table, origin_of

_FEWEST, _MOST = 48, 4096  # entries that are decoded as columns


def decode(pipeline: Pipeline, name: str, response: bytes) -> Iterator[list[Entry]]:
    """Some at a time, in no order."""
    table, found = pipeline.table(name), protobuf.split(response, table_entries.ENTITIES)
    if found is None or len(found.starts) < _FEWEST:
        yield [
            pipeline.decode(name, each.table_entry) for each in p4r.ReadResponse.FromString(response).entities
        ]
        return
    kinds = (
        table_entries.LPM if each.kind == p4i.MatchField.LPM else table_entries.EXACT for each in table.fields
    )
    shape = Shape(
        [(field.id, kind) for field, kind in zip(table.fields, kinds, strict=True)],
        dict(table.actions.values()),
    )
    for first in range(0, len(found.starts), _MOST):
        part = found._replace(
            starts=found.starts[first : first + _MOST], ends=found.ends[first : first + _MOST]
        )
        is_left = np.ones(len(part.starts), np.bool_)
        for _, run in table_entries.entities_in(part, {table.id: shape}, _FEWEST):
            is_left[run.places] = False
            yield _entries(table, run, response)
        bounds = zip(part.starts[is_left].tolist(), part.ends[is_left].tolist(), strict=True)
        yield [pipeline.decode(name, p4r.Entity.FromString(response[a:b]).table_entry) for a, b in bounds]


def _entries(table: Table, run: Run, data: bytes) -> list[Entry]:
    keys: list[Iterable[Any]] = [
        _numbers(values, data)
        if lengths is None
        else zip(_numbers(values, data), lengths.tolist(), strict=True)
        for values, lengths in run.keys
    ]
    params = zip(*(_numbers(each, data) for each in run.params), strict=True) if run.params else repeat(())
    texts = run.metadata.texts(data)
    known = {text: origin_of(text) for text in set(texts)}
    origins = map(known.__getitem__, texts) if len(texts) > 1 else repeat(known[texts[0]])
    action = repeat(table.action_names.get(run.action, ""))
    columns = zip(repeat(table.name), zip(*keys, strict=True), action, params, repeat(0), origins)
    return list(map(Entry._make, columns))


def _numbers(spans: Spans, data: bytes) -> list[int]:
    numbers = list(map(int.from_bytes, spans.texts(data)))
    return numbers if len(numbers) > 1 else numbers * len(spans.ends)
