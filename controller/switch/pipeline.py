"""A compiled P4 program, its numbering, and the entries that its P4Runtime messages stand for."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from finsy.proto import p4i, p4r
from google.protobuf import text_format

from p4pf.common.errors import ReportedError
from p4pf.common.table_entries import elastic_size
from p4pf.compiler.entries import Entry, Match
from p4pf.compiler.tables.layout import TABLES
from p4pf.p4src.generated import layout

_GENERATED = Path(__file__).parents[2] / "p4src" / "generated"
_EXACT, _LPM, _TERNARY = p4i.MatchField.EXACT, p4i.MatchField.LPM, p4i.MatchField.TERNARY
# What every controller uses. Those of early accept are looked up only when it is on.
_TABLES = (*TABLES, "interfaces", "routes", "neighbors")
_MORE_CELLS = {"rules": ("rules_1", "rules_2", "rules_3"), "addresses": ("addresses_1",)}
_COUNTERS = ("addresses", "drops", "punts", "rules", "traffic", *chain(*_MORE_CELLS.values()))
_METERS = ("interface_meters", "source_meters")


class PipelineError(ReportedError):
    """The program can't be read, or lacks something that the controller needs."""


def _by_tail(kind: str, objects: Iterable[Any], name: str) -> Any:
    found = [item for item in objects if f".{item.preamble.name}".endswith(f".{name}")]
    if len(found) != 1:
        raise PipelineError(f"the P4 program has {'more than one' if found else 'no'} {kind} named {name}")
    return found[0]


class Field(NamedTuple):
    id: int
    kind: int
    top: int


class Table:
    """One P4 table's numbering, looked up once."""

    def __init__(self, p4info: p4i.P4Info, name: str) -> None:
        table = _by_tail("table", p4info.tables, name)
        self.name = name
        self.id: int = table.preamble.id
        self.size: int = table.size
        self.elastic_size = max(self.size, elastic_size(table.preamble.annotations))
        self.fields = [
            Field(field.id, field.match_type, (1 << field.bitwidth) - 1) for field in table.match_fields
        ]
        allowed = {ref.id for ref in table.action_refs}
        actions = [action for action in p4info.actions if action.preamble.id in allowed]
        self.action_names = {action.preamble.id: action.preamble.name.split(".")[-1] for action in actions}
        self.actions = {
            self.action_names[action.preamble.id]: (action.preamble.id, [param.id for param in action.params])
            for action in actions
        }
        key = sum(
            16 + field.bitwidth // (8 if field.match_type in (_EXACT, _LPM) else 4)
            for field in table.match_fields
        )
        data = max(
            (sum(12 + param.bitwidth // 8 for param in action.params) for action in actions), default=0
        )
        self.entry_bytes: int = 40 + key + data  # about the most that an update takes, without its metadata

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
        self._tables: dict[str, Table] = {}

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

    def table(self, name: str) -> Table:
        table = self._tables.get(name)
        if table is None:
            table = self._tables[name] = Table(self.p4info, name)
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
        return self.table(name).id

    def counter_id(self, name: str) -> int:
        return int(_by_tail("counter", self.p4info.counters, name).preamble.id)

    def counter_parts(self, name: str) -> list[int]:
        """A large counter goes on in `NAME_1`, `NAME_2` and so on."""
        return [self.counter_id(each) for each in (name, *_MORE_CELLS.get(name, ()))]

    def counter_size(self, name: str) -> int:
        parts = self.counter_parts(name)
        return sum(each.size for each in self.p4info.counters if each.preamble.id in parts)

    def meter_id(self, name: str) -> int:
        return int(_by_tail("meter", self.p4info.meters, name).preamble.id)

    def decode(self, name: str, message: p4r.TableEntry) -> Entry:
        table = self.table(name)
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
            origin_of(message.metadata),
        )


def origin_of(metadata: bytes) -> str:
    try:
        return metadata.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # another client's
        return metadata.decode(errors="replace")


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
