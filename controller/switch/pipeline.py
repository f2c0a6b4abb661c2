"""A compiled P4 program, and the translation between our entries and its P4Runtime messages."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from finsy.proto import p4i, p4r
from google.protobuf import text_format

from p4pf.common.errors import ReportedError
from p4pf.compiler.entries import Entry, Match
from p4pf.compiler.tables.layout import TABLES
from p4pf.p4src.generated import layout

_GENERATED = Path(__file__).parents[2] / "p4src" / "generated"
_EXACT, _LPM, _TERNARY = p4i.MatchField.EXACT, p4i.MatchField.LPM, p4i.MatchField.TERNARY
# What every controller uses. Those of early accept are looked up only when it is on.
_TABLES = (*TABLES, "interfaces", "routes", "neighbors")
_COUNTERS = ("addresses", "drops", "punts", "rules", "traffic")
_METERS = ("interface_meters", "source_meters")


class PipelineError(ReportedError):
    """The program can't be read, or lacks something that the controller needs."""


def _bytes(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) >> 3 or 1)


def _by_tail(kind: str, objects: Iterable[Any], name: str) -> Any:
    found = [item for item in objects if f".{item.preamble.name}".endswith(f".{name}")]
    if len(found) != 1:
        raise PipelineError(f"the P4 program has {'more than one' if found else 'no'} {kind} named {name}")
    return found[0]


class _Table:
    """One P4 table's numbering, looked up once."""

    def __init__(self, p4info: p4i.P4Info, name: str) -> None:
        table = _by_tail("table", p4info.tables, name)
        self.name = name
        self.id: int = table.preamble.id
        self.fields = [
            (field.id, field.match_type, (1 << field.bitwidth) - 1) for field in table.match_fields
        ]
        allowed = {ref.id for ref in table.action_refs}
        actions = [action for action in p4info.actions if action.preamble.id in allowed]
        self.action_names = {action.preamble.id: action.preamble.name.split(".")[-1] for action in actions}
        self.actions = {
            self.action_names[action.preamble.id]: (action.preamble.id, [param.id for param in action.params])
            for action in actions
        }

    def action(self, name: str) -> tuple[int, list[int]]:
        """Its id, and those of its parameters."""
        if name not in self.actions:
            raise PipelineError(f"P4 table {self.name} has no action named {name}")
        return self.actions[name]


class Pipeline:
    def __init__(self, program: bytes, p4info_text: str) -> None:
        self.program = program
        try:
            self.p4info = text_format.Parse(p4info_text, p4i.P4Info(), allow_unknown_field=True)
        except text_format.ParseError as error:
            raise PipelineError(f"not a P4Info text file: {error}") from None
        self.digest = hashlib.sha256(program + p4info_text.encode()).digest()
        self._tables: dict[str, _Table] = {}

    @classmethod
    def load(cls, json_path: Path, p4info_path: Path) -> Pipeline:
        try:
            return cls(json_path.read_bytes(), p4info_path.read_text(errors="replace"))
        except OSError as error:
            raise PipelineError(f"{error.filename}: {error.strerror}") from None

    @staticmethod
    @functools.cache
    def builtin() -> Pipeline:
        return Pipeline.load(_GENERATED / "p4pf.optimized.json", _GENERATED / "p4pf.p4info.txtpb")

    def _table(self, name: str) -> _Table:
        table = self._tables.get(name)
        if table is None:
            table = self._tables[name] = _Table(self.p4info, name)
        return table

    def check(self) -> None:
        """Call before it goes to a switch, where it would wipe the rules and the states."""
        needs = ((self.table_id, _TABLES), (self.counter_id, _COUNTERS), (self.meter_id, _METERS))
        try:
            for look_up, names in needs:
                for name in names:
                    look_up(name)
        except PipelineError as error:
            raise PipelineError(
                f"{error}; start from a copy of p4src/, and keep what the controller uses"
            ) from None
        found = re.search(rb'"layout_([0-9a-f]{16})"', self.program)
        if (theirs := found and found[1].decode()) != layout.DIGEST:
            raise PipelineError(
                f"the P4 program has layout {theirs or 'none'}, and this controller {layout.DIGEST}: "
                "both must come from one `make p4`, on one p4src/layout.p4"
            )

    def table_id(self, name: str) -> int:
        return self._table(name).id

    def counter_id(self, name: str) -> int:
        return int(_by_tail("counter", self.p4info.counters, name).preamble.id)

    def meter_id(self, name: str) -> int:
        return int(_by_tail("meter", self.p4info.meters, name).preamble.id)

    def encode(
        self, entry: Entry, into: p4r.TableEntry | None = None, key_only: bool = False
    ) -> p4r.TableEntry:
        table = self._table(entry.table)
        message = p4r.TableEntry() if into is None else into
        message.table_id = table.id
        if entry.match is None:
            message.is_default_action = True
        else:
            for field, value in zip(table.fields, entry.match, strict=True):
                _encode_match(message, field, value)
            if entry.priority:
                message.priority = entry.priority
        if entry.action and not key_only:
            action = message.action.action
            action.action_id, param_ids = table.action(entry.action)
            add = action.params.add
            for param_id, param in zip(param_ids, entry.params, strict=True):
                add(param_id=param_id, value=_bytes(param))
        return message

    def decode(self, name: str, message: p4r.TableEntry) -> Entry:
        table = self._table(name)
        given = {match.field_id: match for match in message.match}
        keys = tuple(_decode_match(given.get(number), kind, top) for number, kind, top in table.fields)
        action = message.action.action
        params = sorted((param.param_id, int.from_bytes(param.value)) for param in action.params)
        return Entry(
            name,
            None if message.is_default_action else keys,
            table.action_names.get(action.action_id, ""),
            tuple(value for _, value in params),
            message.priority,
        )


def _encode_match(message: p4r.TableEntry, field: tuple[int, Any, int], value: Match) -> None:
    number, kind, top = field
    if isinstance(value, int):
        message.match.add(field_id=number).exact.value = _bytes(value)
        return
    # P4Runtime wants a field that matches everything left out.
    first, second = value
    if kind == _LPM:
        if second:
            lpm = message.match.add(field_id=number).lpm
            lpm.value, lpm.prefix_len = _bytes(first), second
    elif kind == _TERNARY:
        if second:
            ternary = message.match.add(field_id=number).ternary
            ternary.value, ternary.mask = _bytes(first), _bytes(second)
    elif value != (0, top):
        span = message.match.add(field_id=number).range
        span.low, span.high = _bytes(first), _bytes(second)


def _decode_match(match: p4r.FieldMatch | None, kind: Any, top: int) -> Match:
    number = int.from_bytes
    if match is None:
        return (0, 0) if kind in (_LPM, _TERNARY) else (0, top)
    if kind == _EXACT:
        return number(match.exact.value)
    if kind == _LPM:
        return number(match.lpm.value), match.lpm.prefix_len
    if kind == _TERNARY:
        return number(match.ternary.value), number(match.ternary.mask)
    return number(match.range.low), number(match.range.high)
