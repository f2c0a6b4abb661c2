"""Table entries and their direct counters. The only copy is in C; an entry travels as one integer."""

from collections.abc import Iterator

import grpc
import numpy as np
from finsy.proto import p4i, p4r

from p4pf.common import protobuf
from p4pf.common.protobuf import Numbers
from p4pf.common.table_entries import Run
from p4pf.engine import native
from p4pf.engine.errors import RequestError, denied, invalid, unsupported
from p4pf.engine.native import Op
from p4pf.engine.p4runtime.columns import Action, Columns, Limbs, fits
from p4pf.engine.p4runtime.constants import constant_entries
from p4pf.engine.p4runtime.labels import NO_LABEL, Label, Labels
from p4pf.engine.p4runtime.matches import Matches, to_bytes, to_number
from p4pf.engine.planes import Memory
from p4pf.engine.translate.layout import ENTRY_HEAD, Json, Table
from p4pf.engine.translate.values import LIMB, ones

_IDENTITY = LIMB * ENTRY_HEAD
_WORD = ones(LIMB)
_MARK = 32  # it lies above the action's code
_FIRST_SCAN = 64  # entries; most tables are small
_SCAN_BYTES = 1 << 18
_RESPONSE_BYTES = 1 << 20  # of metadata
_OPS: dict[int, Op] = {
    p4r.Update.INSERT: Op.INSERT,
    p4r.Update.MODIFY: Op.MODIFY,
    p4r.Update.DELETE: Op.DELETE,
}


def _counts(data: p4r.CounterData) -> int:
    return (data.packet_count & _WORD) << LIMB | (data.byte_count & _WORD) << 2 * LIMB


def _fill_counts(image: int, data: p4r.CounterData) -> None:
    data.packet_count = image >> LIMB & ones(LIMB - 1)
    data.byte_count = image >> 2 * LIMB & ones(LIMB - 1)


def _check_extras(entry: p4r.TableEntry) -> None:
    if entry.is_const or entry.HasField("time_since_last_hit"):
        raise invalid("`is_const` and `time_since_last_hit` can only be read")
    meters = entry.HasField("meter_config") or entry.HasField("meter_counter_data")
    if meters or entry.idle_timeout_ns:
        raise unsupported("idle timeouts or direct meters on table entries")


class Entries:
    """Makes the commands for one table's entries."""

    def __init__(self, table: Table, address: int) -> None:
        self._table = table
        self._address = address
        self._data = _IDENTITY + LIMB * table.identity_limbs
        self._size = self._data // 8 + 8 * table.data_limbs
        self._heads = [native.COMMAND_HEAD.pack(op, 0, self._size, address) for op in Op]
        default = table.source.get("default_entry")
        self._first_default = self._constant_action(default) if default else 0

    def _command(self, op: Op, image: int) -> bytes:
        return self._heads[op] + image.to_bytes(self._size, "little")

    def _constant_action(self, source: Json) -> int:
        image = self._table.code_of(source["action_id"])
        params = self._table.actions[source["action_id"]].params
        for (limb, width), value in zip(params, source.get("action_data", []), strict=True):
            image |= (int(value, 16) & ones(width)) << self._data + LIMB * limb
        return image

    def initial_commands(self) -> list[bytes]:
        commands = [self._command(Op.SET_DEFAULT, self._first_default)]
        for identity, action in constant_entries(self._table):
            commands.append(self._command(Op.INSERT, identity << _IDENTITY | self._constant_action(action)))
        return commands


class VisibleEntries(Entries):
    """A table that P4Info lists, and so one that a controller can read and write."""

    def __init__(
        self, table: Table, address: int, info: p4i.Table, actions: dict[int, p4i.Action], labels: Labels
    ) -> None:
        super().__init__(table, address)
        self._id = info.preamble.id
        self._matches = Matches(table, info.match_fields)
        self._constant = info.is_const_table or "entries" in table.source
        self._constant_default = bool(table.source.get("default_entry", {}).get("action_const"))
        self.counted = bool(table.source.get("with_counters"))
        self._actions = {ref.id: self._action(actions[ref.id], ref.scope) for ref in info.action_refs}
        self._action_ids = {action.code: number for number, action in self._actions.items()}
        self._labels = labels
        field_ids = [field.id for field in info.match_fields]
        is_plain = fits(table) and not self._constant
        self.columns = Columns(table, address, field_ids, self._actions) if is_plain else None

    def _action(self, info: p4i.Action, scope: int) -> Action:
        number = {action.name: number for number, action in self._table.actions.items()}[info.preamble.name]
        params = {
            param.id: (self._data + LIMB * limb, ones(width))
            for param, (limb, width) in zip(info.params, self._table.actions[number].params, strict=True)
        }
        return Action(self._table.code_of(number), params, scope)

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> bytes:
        commands, label = self._write(kind, entry), (entry.metadata, entry.controller_metadata)
        if label == NO_LABEL or kind == p4r.Update.DELETE:
            return commands
        if not (entry.HasField("action") or entry.is_default_action):
            commands = self._command(Op.SET_MARK, self._matches.encode(entry) << _IDENTITY) + commands
        mark = self._labels.hold(label).to_bytes(4, "little")
        return commands[: native.MARK_OFFSET] + mark + commands[native.MARK_OFFSET + 4 :]

    def write_run(self, kind: int, run: Run, data: bytes) -> Iterator[tuple[Numbers, Limbs, list[bytes]]]:
        """The places, commands and metadata of the valid updates, if any. They have no marks yet."""
        op, action = _OPS.get(kind), self._actions.get(run.action)
        may_act = action is not None and action.scope != p4i.ActionRef.DEFAULT_ONLY
        if self.columns and op is not None and (may_act or op is Op.DELETE):
            commands, valid = self.columns.commands(op, run, data)
            if valid.any():
                texts = [b""] if op is Op.DELETE else run.metadata.of(valid).texts(data)
                yield run.places[valid], commands if valid.all() else commands[valid], texts

    def _write(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> bytes:
        if kind != p4r.Update.DELETE:
            _check_extras(entry)
        if entry.is_default_action:
            return self._write_default(kind, entry)
        sets_counter = kind == p4r.Update.MODIFY and entry.HasField("counter_data")
        if self._constant and (entry.HasField("action") or not sets_counter):
            raise denied(f"{self._table.name} has const entries")
        if not self._table.key:
            raise invalid(f"{self._table.name} has no key, and so only a default action")
        op = _OPS.get(kind)
        if op is None:
            raise invalid("an update needs a type")
        image = self._matches.encode(entry) << _IDENTITY
        if op is Op.DELETE:
            return self._command(op, image)
        if op is Op.MODIFY and not entry.HasField("action"):
            return self._set_counter(image, entry.counter_data if entry.HasField("counter_data") else None)
        image |= self._encode_action(entry.action.action, p4i.ActionRef.DEFAULT_ONLY)
        if not entry.HasField("counter_data"):
            return self._command(op, image)
        self._require_counter()
        image |= _counts(entry.counter_data)
        return self._command(op, image) + (self._command(Op.SET_COUNTER, image) if op is Op.MODIFY else b"")

    def write_counter(self, entry: p4r.DirectCounterEntry) -> bytes:
        self._require_counter()
        if entry.table_entry.is_default_action:
            raise unsupported("direct counters on default actions")
        image = self._matches.encode(entry.table_entry) << _IDENTITY
        return self._set_counter(image, entry.data if entry.HasField("data") else None)

    def _set_counter(self, image: int, data: p4r.CounterData | None) -> bytes:
        """With no data nothing changes, but the entry must exist."""
        if data is None:
            return self._command(Op.FIND, image)
        self._require_counter()
        return self._command(Op.SET_COUNTER, image | _counts(data))

    def _require_counter(self) -> None:
        if not self.counted:
            raise invalid(f"{self._table.name} has no direct counter")

    def _write_default(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> bytes:
        if kind != p4r.Update.MODIFY or entry.match or entry.priority:
            raise invalid("a default action can only be modified, and has no match or priority")
        if self._constant_default:
            raise denied(f"{self._table.name} has a const default action")
        if entry.HasField("counter_data"):
            raise unsupported("direct counters on default actions")
        if not entry.HasField("action"):
            return self._command(Op.SET_DEFAULT, self._first_default)
        return self._command(
            Op.SET_DEFAULT, self._encode_action(entry.action.action, p4i.ActionRef.TABLE_ONLY)
        )

    def _encode_action(self, call: p4r.Action, forbidden_scope: int) -> int:
        action = self._actions.get(call.action_id)
        if action is None:
            raise invalid(f"{self._table.name} has no action with id {call.action_id}")
        image, params, scope = action
        if scope == forbidden_scope:
            raise denied("the action's scope does not allow this use")
        remaining = params.copy()
        for param in call.params:
            place = remaining.pop(param.param_id, None)
            if place is None or not param.value:
                raise invalid(f"action parameter {param.param_id} is unknown, repeated or empty")
            image |= to_number(param.value, place[1]) << place[0]
        if remaining:
            raise invalid(f"action parameter {min(remaining)} is missing")
        return image

    def read(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[p4r.Entity]:
        with_counts = self.counted and wanted.HasField("counter_data") and not wanted.is_default_action
        constant = self._constant_default if wanted.is_default_action else self._constant
        for image, (text, cookie) in self._images(memory, wanted):
            if wanted.metadata not in (b"", text) or wanted.controller_metadata not in (0, cookie):
                continue
            number = self._action_ids.get(image & ones(_MARK))
            if wanted.action.action.action_id not in (0, number):
                continue
            entity = p4r.Entity()
            entry = entity.table_entry
            self._decode_key(image, entry, wanted.is_default_action)
            entry.is_const, entry.metadata, entry.controller_metadata = constant, text, cookie
            if number is not None:
                call = entry.action.action
                call.action_id = number
                for param, (position, full) in self._actions[number].params.items():
                    call.params.add(param_id=param, value=to_bytes(image >> position & full))
            if with_counts:
                _fill_counts(image, entry.counter_data)
            yield entity

    def dump(self, memory: Memory) -> Iterator[bytes]:
        assert self.columns
        for entries, labels in self._scan(memory):
            texts, cookies = zip(*labels, strict=True)
            step = _RESPONSE_BYTES // max(1, *map(len, texts)) or 1
            for start in range(0, len(texts), step):
                part = slice(start, start + step)
                yield from self.columns.entities(self._id, entries[part], texts[part], cookies[part])

    def read_counters(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[p4r.Entity]:
        self._require_counter()
        if self._matches.names_one(wanted) and not any(self._images(memory, wanted)):
            raise RequestError(grpc.StatusCode.NOT_FOUND, "the entry does not exist")
        for image, _ in self._images(memory, wanted):
            entity = p4r.Entity()
            self._decode_key(image, entity.direct_counter_entry.table_entry, wanted.is_default_action)
            _fill_counts(image, entity.direct_counter_entry.data)
            yield entity

    def _decode_key(self, image: int, entry: p4r.TableEntry, is_default: bool) -> None:
        entry.table_id = self._id
        if is_default:
            entry.is_default_action = True
        else:
            self._matches.decode(self._identity(image), entry)

    def _identity(self, image: int) -> int:
        return image >> _IDENTITY & ones(self._data - _IDENTITY)

    def _images(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[tuple[int, Label]]:
        if wanted.is_default_action:
            if wanted.match or wanted.priority:
                raise invalid("a default action has no match or priority")
            op, image = Op.GET_DEFAULT, 0
        elif self._matches.names_one(wanted):
            op, image = Op.FIND, self._matches.encode(wanted) << _IDENTITY
        else:
            chosen = self._matches.selector(wanted)
            for entries, labels in self._scan(memory):
                for entry, label in zip(protobuf.as_bytes(entries.view(np.uint8)), labels, strict=True):
                    if chosen(self._identity(image := int.from_bytes(entry, "little"))):
                        yield image, label
            return
        with self._labels.lock:
            found = memory.query(op, self._address, image.to_bytes(self._size, "little"))
            image = int.from_bytes(found or b"", "little")
            (label,) = self._labels.find([(image & _WORD) >> _MARK])
        if found:
            yield image, label

    def _scan(self, memory: Memory) -> Iterator[tuple[Limbs, list[Label]]]:
        """Entries never move, so one that exists throughout the scan is seen exactly once."""
        first, most = 1, _FIRST_SCAN
        while True:
            with self._labels.lock:
                body = memory.query(
                    Op.SCAN, self._address, first.to_bytes(8, "little") + bytes(most * self._size)
                )
                assert body is not None
                count = int.from_bytes(body[:8], "little")
                entries = np.frombuffer(body, np.uint64, offset=8).reshape(most, -1)[:count]
                entries = entries[entries[:, 0] != 0]
                labels = self._labels.find(entries.view(np.uint32)[:, 1].tolist())
            if labels:
                yield entries, labels
            if count < most:
                return
            first, most = first + count, _SCAN_BYTES // self._size or 1
