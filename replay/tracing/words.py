"""The pipeline's numbers in a few words: addresses, sets of rules, and the structs of layout.p4."""

import enum
import itertools
from collections.abc import Iterator
from typing import Any

from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.aligned import unalign
from p4pf.compiler.names import protocol_name
from p4pf.compiler.protocols import ICMP_OF
from p4pf.p4src.generated import layout

_ADDRESS_BITS, _MAC_BITS, _RULES_BITS, _SERVICE_BITS, _USES_BITS = 128, 48, 2048, 24, 16
_ADDRESSES = ("src", "dst", "next_hop", "first", "address", "gateway", "route")
_HEXADECIMAL = ("shape", "tcp_flags", "tos", "groups", "rivals", "shelves")
_LARGEST_DECIMAL = 10**8
_MOST_DIGITS = 32
_MOST_RUNS = 12
# P4Info has only widths. These are the registers and action parameters that hold a struct.
_STRUCTS: dict[tuple[str, int], Any] = {
    (name, 8 * size): struct
    for names, struct, size in (
        ("verdict sticky replaces", layout.Verdict, layout.VERDICT_BYTES),
        ("edits", layout.Policy, layout.POLICY_BYTES),
        ("bits", layout.Pool, layout.POOL_BYTES),
        ("version", layout.Version, layout.VERSION_BYTES),
        ("mode", layout.RulesetMode, layout.RULESET_MODE_BYTES),
        ("parts", layout.Part, layout.PART_BYTES),
        ("slot_ends", layout.Ends, layout.ENDS_BYTES),
        ("slot_infos", layout.Info, layout.INFO_BYTES),
        ("slot_lives", layout.Live, layout.LIVE_BYTES),
        ("slot_bookings", layout.Booking, layout.BOOKING_BYTES),
        ("rule_states", layout.RuleStates, layout.RULE_STATES_BYTES),
        ("totals", layout.Totals, layout.TOTALS_BYTES),
        ("notes", layout.Note, layout.NOTE_BYTES),
        ("settings", layout.Settings, layout.SETTINGS_BYTES),
    )
    for name in names.split()
}


def word(name: str, width: int, value: int, family: int) -> str:
    """`name` is the last part of a field's, a parameter's or a register's."""
    if width == _ADDRESS_BITS and name in _ADDRESSES:
        return _address(value, family)
    if width == _MAC_BITS and name.endswith("mac"):
        return value.to_bytes(6).hex(":")
    if width == _RULES_BITS:
        return _set_bits(value)
    if value and (name, width) == ("service", _SERVICE_BITS):
        return _service(*divmod(value, 1 << 16))
    if (name, width) == ("uses", _USES_BITS) and 0 < value <= sum(layout.Uses):
        return "|".join(each.name.lower() for each in layout.Uses if value & each)
    if value and (struct := _STRUCTS.get((name, width))):
        try:
            return _part(
                name, struct(value) if issubclass(struct, enum.Flag) else struct.unpack(value), family
            )
        except KeyError:
            pass  # a modified program has put something else there
    return f"{value:#x}" if value and name in _HEXADECIMAL else _number(value)


def _address(value: int, family: int) -> str:
    family = 6 if value & (1 << 96) - 1 else family
    return format_ip(Family(family), unalign(family, value))


def _service(proto: int, rest: int) -> str:
    """The protocol, then the port, or ICMP's type and code."""
    detail = f"{rest >> 8}.{rest & 0xFF}" if proto in ICMP_OF.values() else rest
    return f"{protocol_name(proto)}:{detail}"


def _number(value: int) -> str:
    if value < _LARGEST_DECIMAL:
        return str(value)
    if len(digits := f"{value:x}") <= _MOST_DIGITS:
        return f"0x{digits}"
    return _set_bits(value) if value.bit_count() <= _MOST_RUNS else f"0x{digits[:8]}...{digits[-8:]}"


def _set_bits(value: int) -> str:
    runs, first = [], 0
    for digit, run in itertools.groupby(reversed(f"{value:b}")):
        count = len(list(run))
        if digit == "1":
            runs.append(f"{first}-{first + count - 1}" if count > 1 else str(first))
        first += count
    if len(runs) > _MOST_RUNS:
        runs[_MOST_RUNS:] = [f"... {value.bit_count()} in all"]
    return f"bits{{{','.join(runs)}}}"


def _part(name: str, value: Any, family: int) -> str:
    if isinstance(value, enum.Enum):
        return (value.name or str(value.value)).lower()
    if isinstance(value, int):
        return _address(value, family) if name in _ADDRESSES else _number(value)
    return f"{{{' '.join(_fields(value, family))}}}"


def _fields(struct: Any, family: int) -> Iterator[str]:
    """Those that are not 0."""
    for name, value in struct._asdict().items():
        if value if isinstance(value, int) else value.pack():
            yield f"{name}={_part(name, value, family)}"
