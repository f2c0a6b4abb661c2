"""Table entries and their direct counters. The only copy is in C; an entry travels as one integer."""

from collections.abc import Iterator
from typing import NamedTuple

from finsy.proto import p4i, p4r

from p4pf.engine import native
from p4pf.engine.errors import denied, invalid, unsupported
from p4pf.engine.native import Op
from p4pf.engine.p4runtime.matches import Matches, to_bytes, to_number
from p4pf.engine.planes import Memory
from p4pf.engine.translate.layout import ENTRY_HEAD, Json, Table
from p4pf.engine.translate.values import LIMB, ones

_IDENTITY = LIMB * ENTRY_HEAD
_WORD = ones(LIMB)
_SCAN_BYTES = 1 << 16
_OPS = {p4r.Update.INSERT: Op.INSERT, p4r.Update.MODIFY: Op.MODIFY, p4r.Update.DELETE: Op.DELETE}


class _Action(NamedTuple):
    code: int
    params: dict[int, tuple[int, int]]  # id -> (position in the entry, all ones)
    scope: int


def _counts(data: p4r.CounterData) -> int:
    return (data.packet_count & _WORD) << LIMB | (data.byte_count & _WORD) << 2 * LIMB


def _fill_counts(image: int, data: p4r.CounterData) -> None:
    data.packet_count = image >> LIMB & ones(LIMB - 1)
    data.byte_count = image >> 2 * LIMB & ones(LIMB - 1)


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
        if self._table.source.get("entries"):
            raise unsupported(f"const entries in {self._table.name}, which P4Info does not list")
        return [self._command(Op.SET_DEFAULT, self._first_default)]


class VisibleEntries(Entries):
    """A table that P4Info lists, and so one that a controller can read and write."""

    def __init__(self, table: Table, address: int, info: p4i.Table, actions: dict[int, p4i.Action]) -> None:
        super().__init__(table, address)
        self._id = info.preamble.id
        self._matches = Matches(table, info.match_fields)
        self._constant = info.is_const_table or "entries" in table.source
        self.counted = bool(table.source.get("with_counters"))
        self._actions = {ref.id: self._action(actions[ref.id], ref.scope) for ref in info.action_refs}
        self._action_ids = {action.code: number for number, action in self._actions.items()}

    def _action(self, info: p4i.Action, scope: int) -> _Action:
        number = {action.name: number for number, action in self._table.actions.items()}[info.preamble.name]
        params = {
            param.id: (self._data + LIMB * limb, ones(width))
            for param, (limb, width) in zip(info.params, self._table.actions[number].params, strict=True)
        }
        return _Action(self._table.code_of(number), params, scope)

    def initial_commands(self) -> list[bytes]:
        commands = [self._command(Op.SET_DEFAULT, self._first_default)]
        for source in self._table.source.get("entries", []):
            image = self._matches.encode_constant(source) << _IDENTITY
            commands.append(self._command(Op.INSERT, image | self._constant_action(source["action_entry"])))
        return commands

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> bytes:
        if entry.is_default_action:
            return self._write_default(kind, entry)
        if self._constant:
            raise denied(f"{self._table.name} has const entries")
        if not self._table.key:
            raise invalid(f"{self._table.name} has no key, and so only a default action")
        op = _OPS.get(kind)
        if op is None:
            raise invalid("an update needs a type")
        image = self._matches.encode(entry) << _IDENTITY
        if op is Op.DELETE:
            return self._command(op, image)
        if entry.idle_timeout_ns or entry.metadata or entry.HasField("meter_config"):
            raise unsupported("idle timeouts, direct meters or metadata on table entries")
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
        return self._command(Op.SET_COUNTER, image | _counts(entry.data))

    def _require_counter(self) -> None:
        if not self.counted:
            raise invalid(f"{self._table.name} has no direct counter")

    def _write_default(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> bytes:
        if kind != p4r.Update.MODIFY or entry.match or entry.priority:
            raise invalid("a default action can only be modified, and has no match or priority")
        if self._table.source.get("default_entry", {}).get("action_const"):
            raise denied(f"{self._table.name} has a const default action")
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
            if place is None:
                raise invalid(f"action parameter {param.param_id} is unknown or repeated")
            image |= to_number(param.value, place[1]) << place[0]
        if remaining:
            raise invalid(f"action parameter {min(remaining)} is missing")
        return image

    def read(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[p4r.Entity]:
        with_counts = self.counted and wanted.HasField("counter_data") and not wanted.is_default_action
        for image in self._images(memory, wanted):
            entity = p4r.Entity()
            entry = entity.table_entry
            self._decode_key(image, entry, wanted.is_default_action)
            if (number := self._action_ids.get(image & _WORD)) is not None:
                call = entry.action.action
                call.action_id = number
                for param, (position, full) in self._actions[number].params.items():
                    call.params.add(param_id=param, value=to_bytes(image >> position & full))
            if with_counts:
                _fill_counts(image, entry.counter_data)
            yield entity

    def read_counters(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[p4r.Entity]:
        self._require_counter()
        for image in self._images(memory, wanted):
            entity = p4r.Entity()
            self._decode_key(image, entity.direct_counter_entry.table_entry, wanted.is_default_action)
            _fill_counts(image, entity.direct_counter_entry.data)
            yield entity

    def _decode_key(self, image: int, entry: p4r.TableEntry, is_default: bool) -> None:
        entry.table_id = self._id
        if is_default:
            entry.is_default_action = True
        else:
            self._matches.decode(image >> _IDENTITY & ones(self._data - _IDENTITY), entry)

    def _images(self, memory: Memory, wanted: p4r.TableEntry) -> Iterator[int]:
        if wanted.is_default_action:
            op, image = Op.GET_DEFAULT, 0
        elif wanted.match or wanted.priority:
            op, image = Op.FIND, self._matches.encode(wanted) << _IDENTITY
        else:
            yield from self._scan(memory)
            return
        if found := memory.query(op, self._address, image.to_bytes(self._size, "little")):
            yield int.from_bytes(found, "little")

    def _scan(self, memory: Memory) -> Iterator[int]:
        """Entries never move, so one that exists throughout the scan is seen exactly once."""
        first, room = 1, bytes(max(_SCAN_BYTES, self._size))
        while body := memory.query(Op.SCAN, self._address, first.to_bytes(8, "little") + room):
            count = int.from_bytes(body[:8], "little")
            for start in range(8, 8 + count * self._size, self._size):
                if (image := int.from_bytes(body[start : start + self._size], "little")) & _WORD:
                    yield image
            if count < len(room) // self._size:
                return
            first += count
