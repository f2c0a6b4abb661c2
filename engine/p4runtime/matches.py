"""A table entry's match fields, to and from the one integer that identifies it in C (see table.h)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import grpc
from finsy.proto import p4i, p4r

from p4pf.engine.errors import RequestError, invalid
from p4pf.engine.translate.layout import Lookup, Table
from p4pf.engine.translate.values import LIMB, ones


def to_number(data: bytes, limit: int) -> int:
    number = int.from_bytes(data)
    if number > limit or not data:
        cause = f"a value is empty, or wider than {limit.bit_length()} bits"
        raise RequestError(grpc.StatusCode.OUT_OF_RANGE, cause)
    return number


def to_bytes(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8 or 1)


class _Field(NamedTuple):
    kind: str
    full: int  # all ones
    position: int
    mask: int


class Matches:
    def __init__(self, table: Table, described: Sequence[p4i.MatchField]) -> None:
        self._name = table.name
        self._is_list = table.lookup is Lookup.LIST
        self._extra = LIMB * table.key_limbs
        self._priority = 2 * self._extra
        self._fields: dict[int, _Field] = {}
        for key, info in zip(table.key, described, strict=True):
            if info.bitwidth not in (0, key.width):  # P4Info gives none for an `error`
                raise invalid(f"P4Info and JSON disagree on the width of {info.name} in {table.name}")
            kind = p4i.MatchField.MatchType.Name(info.match_type).lower()
            if kind != key.kind and (kind, key.kind) != ("optional", "ternary"):
                raise invalid(f"P4Info and JSON disagree on the match kind of {info.name} in {table.name}")
            self._fields[info.id] = _Field(kind, ones(key.width), key.position, key.mask)

    def encode(self, entry: p4r.TableEntry) -> int:
        if (entry.priority <= 0) if self._is_list else entry.priority:
            raise invalid(f"{self._name} {'needs a positive' if self._is_list else 'takes no'} priority")
        return entry.priority << self._priority | self._key(entry)

    def names_one(self, wanted: p4r.TableEntry) -> bool:
        """Whether a read gives an entry's whole identity."""
        return bool(wanted.match and (wanted.priority or not self._is_list))

    def selector(self, wanted: p4r.TableEntry) -> Callable[[int], bool]:
        """Tells the identities that a read asks for by their match or their priority."""
        key, priority, shift = self._key(wanted) if wanted.match else None, wanted.priority, self._priority
        return lambda identity: key in (None, identity & ones(shift)) and priority in (0, identity >> shift)

    def _key(self, entry: p4r.TableEntry) -> int:
        identity = 0
        remaining = self._fields.copy()
        for match in entry.match:
            field = remaining.pop(match.field_id, None)
            if field is None:
                raise invalid(f"match field {match.field_id} is repeated, or is not in {self._name}")
            kind, full, position, mask = field
            if not match.HasField(kind):  # type: ignore[arg-type]
                raise invalid(f"match field {match.field_id} of {self._name} takes a match of kind {kind}")
            if kind == "exact" and not self._is_list:
                identity |= (to_number(match.exact.value, full) & mask) << position
            else:
                identity |= self._place(field, *_bounds(field, match))
        for number, field in remaining.items():
            if field.kind == "exact":
                raise invalid(f"exact match field {number} of {self._name} is missing")
            identity |= self._place(field, 0, field.full if field.kind == "range" else 0)
        return identity

    def _place(self, field: _Field, value: int, mask: int) -> int:
        """For a range, the value and mask are its two ends."""
        if field.kind != "range":
            value &= field.mask
        if self._is_list:
            return (value | mask << self._extra) << field.position
        free_bits = (mask ^ field.full).bit_length()
        return value << field.position | free_bits << self._extra

    def decode(self, identity: int, entry: p4r.TableEntry) -> None:
        extra = identity >> self._extra
        if self._is_list:
            entry.priority = identity >> self._priority
        for number, (kind, full, position, _) in self._fields.items():
            low = identity >> position & full
            mask = extra >> position & full if self._is_list else full >> extra << extra
            if kind != "exact" and (low, mask) == (0, full if kind == "range" else 0):
                continue
            match = getattr(entry.match.add(field_id=number), kind)
            if kind == "range":
                match.low, match.high = to_bytes(low), to_bytes(mask)
                continue
            match.value = to_bytes(low)
            if kind == "lpm":
                match.prefix_len = mask.bit_count()
            elif kind == "ternary":
                match.mask = to_bytes(mask)


def _bounds(field: _Field, match: p4r.FieldMatch) -> tuple[int, int]:
    """A match's value and mask, or a range's ends, checked as P4Runtime requires."""
    full = field.full
    if field.kind == "lpm":
        lpm = match.lpm
        if not 0 <= lpm.prefix_len <= full.bit_length():
            raise invalid(f"the prefix length {lpm.prefix_len} is out of range")
        value, mask = to_number(lpm.value, full), full ^ full >> lpm.prefix_len
    elif field.kind == "ternary":
        value, mask = to_number(match.ternary.value, full), to_number(match.ternary.mask, full)
    elif field.kind == "range":
        low, high = to_number(match.range.low, full), to_number(match.range.high, full)
        if low > high or (low, high) == (0, full):
            raise invalid("a range must not be empty, and one that covers everything must be left out")
        return low, high
    else:
        value, mask = to_number((match.exact if field.kind == "exact" else match.optional).value, full), full
    if not mask:
        raise invalid("a match field that matches everything must be left out")
    if value & ~mask:
        raise invalid("a match value has bits set outside its mask or prefix")
    return value, mask
