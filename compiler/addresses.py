"""Addresses, ports and tables, as rules name them."""

import enum
import ipaddress
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.frozen import Keyword, frozen


class Family(enum.IntEnum):
    INET = 4
    INET6 = 6

    @property
    def bits(self) -> int:
        return 32 if self == 4 else 128


LOCALHOST: dict[int, int] = {Family.INET: 0x7F000001, Family.INET6: 1}


@frozen(order=True)
class Prefix:
    """A network or, at full length, a host. Bits of `value` past `length` are zero."""

    family: Family
    value: int
    length: int
    origin: str | None = field(default=None, compare=False, repr=False)
    """The `interface:modifiers` that a load took it from. For proofs only, so the journal leaves it out."""

    @property
    def last(self) -> int:
        return self.value | ((1 << (self.family.bits - self.length)) - 1)

    def __str__(self) -> str:
        text = format_ip(self.family, self.value)
        return text if self.length == self.family.bits else f"{text}/{self.length}"


@frozen()
class AddressRange:
    """`first - last`, both included."""

    family: Family
    first: int
    last: int


@frozen()
class TableRef:
    """`<name>`: looked up in the rule's own anchor, then in the main rule set. Undefined means empty."""

    name: str


@frozen()
class Dynamic:
    """`(name:modifier)/length`: the addresses that an interface, a group or `self` has right now."""

    name: str
    modifiers: tuple[str, ...] = ()
    """Any of "network", "broadcast", "peer" and "0", in that order."""
    length: int | None = None


@frozen()
class RouteLabel:
    """`route "label"`."""

    label: str


class Special(Keyword):
    ANY = "any"
    NO_ROUTE = "no-route"
    URPF_FAILED = "urpf-failed"


Address = Special | Prefix | AddressRange | TableRef | Dynamic | RouteLabel


class Operator(Keyword):
    EQ = "="
    NE = "!="
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    RANGE = ":"
    """low <= x <= high"""
    INSIDE = "><"
    """low < x < high"""
    OUTSIDE = "<>"
    """x < low or x > high"""


_SPANS: dict[Operator, Callable[[int, int], list[tuple[int, int]]]] = {
    Operator.EQ: lambda low, high: [(low, low)],
    Operator.NE: lambda low, high: [(0, low - 1), (low + 1, 65535)],
    Operator.LT: lambda low, high: [(0, low - 1)],
    Operator.LE: lambda low, high: [(0, low)],
    Operator.GT: lambda low, high: [(low + 1, 65535)],
    Operator.GE: lambda low, high: [(low, 65535)],
    Operator.RANGE: lambda low, high: [(low, high)],
    Operator.INSIDE: lambda low, high: [(low + 1, high - 1)],
    Operator.OUTSIDE: lambda low, high: [(0, low - 1), (max(low, high + 1), 65535)],
}


@frozen()
class PortMatch:
    """A comparison with a port. `high` is set for the three binary operators only."""

    operator: Operator
    low: int
    high: int | None = None
    name: str | None = field(default=None, compare=False)
    """What a listing calls `low`, if the load had other names than those of `names.service_name`."""

    def intervals(self) -> tuple[tuple[int, int], ...]:
        """The ports that match, as sorted, disjoint, inclusive intervals."""
        low, high = self.low, self.low if self.high is None else self.high
        spans = _SPANS[self.operator](low, high)
        return tuple([span for span in spans if span[0] <= span[1]])


@frozen()
class Endpoint:
    """One side of a rule. `negated` applies to the address alone.

    A literal /0 is `Special.ANY`, and the rule carries its family. A binat rule's source stays a prefix.
    """

    address: Address = Special.ANY
    negated: bool = False
    port: PortMatch | None = None


ANYWHERE = Endpoint()


@dataclass(frozen=True, slots=True)
class TableEntry:
    """A prefix in a table. The longest matching entry decides; a negated one means "not in the table"."""

    family: Family
    value: int
    length: int
    negated: bool = False
    weight: int | None = None
    interface: str | None = None
    """For tables of next hops: `address@interface`."""
    origin: str | None = field(default=None, compare=False, repr=False)
    """As in `Prefix`."""

    @property
    def prefix(self) -> Prefix:
        return Prefix(self.family, self.value, self.length)


@dataclass(frozen=True, slots=True)
class Table:
    """A `table` definition."""

    name: str
    position: Position
    entries: Sequence[TableEntry] | None = None
    """From lists and files, without duplicates. None if it gives neither: a load then keeps the live ones."""
    persist: bool = False
    const: bool = False
    counters: bool = False
    files: tuple[str, ...] = ()


def format_ip(family: Family, value: int) -> str:
    """An address as BSD's inet_ntop writes it."""
    if family is Family.INET:
        return f"{value >> 24}.{value >> 16 & 255}.{value >> 8 & 255}.{value & 255}"
    if value >> 32 == 0xFFFF:
        return "::ffff:" + format_ip(Family.INET, value & 0xFFFFFFFF)
    if value >> 32 == 0 and value >> 16:
        return "::" + format_ip(Family.INET, value)
    return str(ipaddress.IPv6Address(value))
