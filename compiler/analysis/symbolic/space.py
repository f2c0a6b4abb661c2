"""Every packet of one family as boolean variables, and numbers made of them."""

import bisect
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from oxidd.bcdd import BCDDManager

from p4pf.compiler import protocols
from p4pf.compiler.addresses import Family, Prefix
from p4pf.compiler.analysis import checks, treatment
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.large_tables import LargeTables, spans_of
from p4pf.compiler.evaluator import AddressSet, RuleList, families
from p4pf.compiler.frames import MAC_BITS
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import ICMP_OF, TCP, UDP
from p4pf.compiler.rules import Rule
from p4pf.compiler.spans import Spans, holds, points
from p4pf.p4src.generated.layout import IFACE_SELF

T = TypeVar("T", bound=Hashable)

MOST_NODES = 1 << 25
"""About a gigabyte, taken as it is needed. Past it the library raises MemoryError."""
_CACHE_ENTRIES = 1 << 19
TAG_BITS = 16
_EARLY_BRIDGES = 4
_MOST_COMPARED = 20_000


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A number, highest bit first. The space makes each one once, so they compare by identity.

    One with a label is chosen at run time. Its bits range over what may be chosen, and the label says how.
    """

    bits: tuple[Packets, ...]
    constant: int | None = None
    label: str | None = None


class Space:
    def __init__(self, family: Family, subjects: Sequence[Subject] = (), rules: Sequence[Rule] = ()) -> None:
        """For these rule sets, and for other `rules` that will be asked about their tables."""
        self.family, self._large, self.home = family, LargeTables(family, subjects, rules), self
        self.has_macs = any(each.configuration.main.lists[RuleList.ETHER] for each in subjects)
        """If not, no rule looks at them, and frames are taken to be addressed as their way requires."""
        self._manager = BCDDManager(MOST_NODES, _CACHE_ENTRIES, 1)
        self.all, self.none = self._manager.true(), self._manager.false()
        self.unknowns: dict[tuple[Any, ...], Packets] = {}
        """Facts that the packet does not tell. A key's first item says of what kind."""
        self.values: dict[Hashable, Value] = {}
        self._tests: dict[tuple[Value, Spans], Packets] = {}
        self._tags: dict[str | None, int] = {None: 0}
        self._kinds: dict[Value, tuple[Packets, Cases[int]]] = {}
        """For each address that a large table was asked about: the variables of its kind, and its kind."""
        self.choices = self.all
        """The variables of all that is `chosen`, as a cube."""

        # The order of the skip steps also gave the smallest diagrams for ClassBench's rule sets.
        self.arrival, self.exit = (Value(self._fresh(8)) for _ in range(2))
        [self.crosses] = self._fresh(1)
        self._spare_members = [self._fresh(8) for _ in range(_EARLY_BRIDGES)]
        self.members: dict[int, Value] = {}
        self.proto = Value(self._fresh(8))
        self.fragment, self.ip_options = self._fresh(2)
        self.src, self.sport = Value(self._fresh(family.bits)), Value(self._fresh(16))
        self.dst, self.dport = Value(self._fresh(family.bits)), Value(self._fresh(16))
        self.flags, self.icmp_type, self.icmp_code = (Value(self._fresh(8)) for _ in range(3))
        self.dscp, self.ether_type = Value(self._fresh(6)), Value(self._fresh(16))
        # Last, so that all sets share the nodes of a long list of them.
        self.src_mac, self.dst_mac, self.next_mac = (Value(self._fresh(MAC_BITS)) for _ in range(3))
        self.from_group, self.to_group = (
            each.bits[7] if self.has_macs else self.none for each in (self.src_mac, self.dst_mac)
        )

        self.fields: tuple[Value, ...] = (
            self.arrival,
            self.proto,
            Value((self.fragment, self.ip_options, self.crosses)),
            self.src,
            self.sport,
        )
        self.fields += (self.dst, self.dport, self.flags, self.icmp_type, self.icmp_code, self.dscp)
        self.fields += (self.src_mac, self.dst_mac, self.next_mac) if self.has_macs else ()
        self._fields = {"interface": self.arrival, "proto": self.proto, "src": self.src, "dst": self.dst}
        self._fields |= {"dport": self.dport, "tcp_flags": self.flags, "icmp_type": self.icmp_type}
        self._fields["kind"] = Value((self.fragment, self.fragment))  # FRAGMENT, or else PLAIN

        self.tcp = self.among(self.proto, TCP)
        self.tcp_or_udp = self.among(self.proto, TCP, UDP)
        self.has_ports = self.tcp_or_udp & ~self.fragment
        self.icmp = self.among(self.proto, ICMP_OF[family]) & ~self.fragment
        self.requests = self.icmp & self.among(self.icmp_type, *protocols.ICMP_REQUESTS[family])
        self.answers = self.icmp & self.among(self.icmp_type, *protocols.ICMP_ANSWERS[family])
        self.errors = self.icmp & self.among(self.icmp_type, *protocols.ICMP_ERRORS[family])
        self.own = self.among(self.arrival, IFACE_SELF)

    @cached_property
    def abroad(self) -> "Space":
        """The same packets as `af-to` leaves them. Only a `View` has their new addresses."""
        twin = copy.copy(self)
        twin.family = Family.INET if self.family is Family.INET6 else Family.INET6
        twin._large = LargeTables(twin.family)
        icmp = self.constant(8, ICMP_OF[twin.family])
        twin.proto = Value(tuple(map(self.icmp.ite, icmp.bits, self.proto.bits)))
        twin.icmp_type = self.constant(8, protocols.ICMP_ECHO[twin.family])
        return twin

    def member(self, bridge: int) -> Value:
        """The one that a packet's destination is behind. Any other number stands for `framing.ways_out`."""
        if bridge not in self.members:
            self.members[bridge] = Value(self._spare_members.pop() if self._spare_members else self._fresh(8))
        return self.members[bridge]

    def _fresh(self, count: int) -> tuple[Packets, ...]:
        return tuple(map(self._manager.var, self._manager.add_vars(count)))

    def union(self, sets: Iterable[Packets]) -> Packets:
        found = self.none
        for each in sets:
            found |= each
        return found

    def intersection(self, sets: Iterable[Packets]) -> Packets:
        return ~self.union(~each for each in sets)

    def whole(self, value: T) -> Cases[T]:
        return Cases([(value, self.all)])

    def unknown(self, *key: Hashable) -> Packets:
        if key not in self.unknowns:
            self.unknowns[key] = self._fresh(1)[0]
        return self.unknowns[key]

    def constant(self, width: int, number: int) -> Value:
        if (width, number) not in self.values:
            bits = (self.all if number >> shift & 1 else self.none for shift in reversed(range(width)))
            self.values[width, number] = Value(tuple(bits), number)
        return self.values[width, number]

    def tag(self, name: str | None) -> Value:
        return self.constant(TAG_BITS, self._tags.setdefault(name, len(self._tags)))

    def chosen(self, key: Hashable, label: str, width: int, spans: Spans | None = None) -> Value:
        """Any one number of `spans`, or any at all. Equal keys stand for the same choice."""
        if key not in self.values:
            bits = self._fresh(width)
            self.home.choices &= self.intersection(reversed(bits))
            if spans is not None:
                valid, first = self.within(Value(bits), spans), self.constant(width, spans[0][0])
                bits = tuple(valid.ite(free, fixed) for free, fixed in zip(bits, first.bits, strict=True))
            self.values[key] = Value(bits, label=label)
        return self.values[key]

    def grafted(self, prefix: Prefix, value: Value) -> Value:
        """The prefix's network with the value's host part."""
        network, length, width = prefix.value, prefix.length, len(value.bits)
        label = treatment.grafted_label(prefix, value.label)
        if value.constant is not None or length == width:
            return self.constant(width, network | (value.constant or 0) & (1 << width - length) - 1)
        bits = self.constant(width, network).bits[:length] + value.bits[length:]
        return self.values.setdefault((bits, label), Value(bits, label=label))

    def converted(self, address: Value, length: int) -> Value:
        """As `families.converted`, to the other family."""
        family = self.abroad.family
        if address.constant is not None:
            return self.constant(family.bits, families.converted(address.constant, family, length))
        bits = [self.none] * family.bits
        for shift, bit in enumerate(reversed(address.bits)):
            if moved := families.converted(1 << shift, family, length):
                bits[-moved.bit_length()] = bit
        return self.values.setdefault((tuple(bits), address.label), Value(tuple(bits), label=address.label))

    def shifted(self, port: Value, base: int, first: int, last: int) -> Value:
        """`first + (port - base) % count`, where `count` is the number of ports from first to last."""
        count = last - first + 1
        if port.constant is not None or count == 1:
            return self.constant(16, first + ((port.constant or 0) - base) % count)
        key = port, base, first, last
        if key not in self.values:
            rest = self._plus((self.none, self.none, *port.bits), -base % count)
            for shift in reversed(range(18 - count.bit_length())):
                less = self._plus(rest, -(count << shift))
                rest = tuple(less[0].ite(old, new) for old, new in zip(rest, less, strict=True))
            label = port.label and f"{first}:{last} by {port.label} from {base}"
            self.values[key] = Value(self._plus(rest, first)[2:], label=label)
        return self.values[key]

    def _plus(self, bits: tuple[Packets, ...], number: int) -> tuple[Packets, ...]:
        total, carry = [], self.none
        for shift, bit in enumerate(reversed(bits)):
            one = number >> shift & 1
            total.append(bit.equiv(carry) if one else bit ^ carry)
            carry = bit | carry if one else bit & carry
        return tuple(reversed(total))

    def among(self, value: Value, *numbers: int) -> Packets:
        return self.within(value, points(numbers))

    def within(self, value: Value, spans: Spans) -> Packets:
        if value.constant is not None:
            return self.all if holds(spans, value.constant) else self.none
        found = self._tests.get((value, spans))
        if found is None:
            found = self._tests[value, spans] = self._build(value.bits, spans)
        return found

    def _build(self, bits: tuple[Packets, ...], spans: Spans) -> Packets:
        firsts, lasts, width = [each[0] for each in spans], [each[1] for each in spans], len(bits)

        def block(depth: int, start: int, low: int, high: int) -> Packets:
            """For the numbers that share `depth` bits with `start`, which spans `low` to `high` touch."""
            size = 1 << width - depth
            if low == high:
                return self.none
            if firsts[low] <= start and lasts[low] >= start + size - 1:
                return self.all
            middle = start + size // 2
            split = bisect.bisect_left(firsts, middle, low, high)
            upper = split - 1 if split > low and lasts[split - 1] >= middle else split
            return bits[depth].ite(block(depth + 1, middle, upper, high), block(depth + 1, start, low, split))

        return block(0, 0, 0, len(firsts))

    def test(self, cases: Cases[Value], spans: Spans) -> Packets:
        return self.union(packets & self.within(value, spans) for value, packets in cases.sets.items())

    def in_table(self, value: Value, addresses: AddressSet) -> Packets:
        if value.constant is not None:
            return self.all if addresses.contains(self.family, value.constant) else self.none
        if bit := self._large.bit(addresses):
            return self.union(packets for kind, packets in self._kind_of(value).sets.items() if kind & bit)
        return self.within(value, spans_of(addresses, self.family))

    def _kind_of(self, address: Value) -> Cases[int]:
        """Any kind that the address's cell has."""
        if address not in self._kinds:
            cells = self._large.cells
            index = Value(self._fresh(max(map(len, cells)).bit_length()))
            variables, top = self.intersection(index.bits), (1 << len(index.bits)) - 1
            self.choices &= variables if address.label else self.all
            cases = Cases(
                (
                    kind,
                    self.within(address, spans) & self.within(index, ((n, top if kind == kinds[-1] else n),)),
                )
                for kinds, spans in cells.items()
                for n, kind in enumerate(kinds)
            )
            self._kinds[address] = variables, cases
        return self._kinds[address][1]

    def real(self, packets: Packets) -> Packets:
        """Some of the packets whose addresses are of the kind that the set takes them for, if any are.

        A set may hold others too. That does no harm to a proof, but an example must come from here.
        """
        asked = [each for each, (variables, _) in self._kinds.items() if packets.exists(variables) != packets]
        # Each is tried alone first, so that a hopeless one is not tried for every place of another.
        if any(next(self._placed(packets, [each]), None) is None for each in asked[1:]):
            return self.none
        return next(self._placed(packets, asked), self.none)

    def possible(self, packets: Packets) -> bool:
        return self.real(packets).satisfiable()

    def _placed(self, packets: Packets, addresses: Sequence[Value]) -> Iterator[Packets]:
        """The parts of the set in which each of the addresses lies in one span of its kind."""
        if not addresses:
            yield packets
            return
        for kind, own in self._kinds[addresses[0]][1].sets.items():
            pending = [(packets & own, self._large.by_kind[kind])]
            while pending:
                part, spans = pending.pop()
                if not part.satisfiable():
                    continue
                part &= self._build(addresses[0].bits, ((spans[0][0], spans[-1][1]),))
                if len(spans) > 1:
                    pending += [(part, spans[len(spans) // 2 :]), (part, spans[: len(spans) // 2])]
                elif part.satisfiable():
                    yield from self._placed(part, addresses[1:])

    def has_flags(self, value: int, mask: int) -> Packets:
        return self.masked(self.flags, value, mask)

    def masked(self, value: Value, number: int, mask: int) -> Packets:
        found = self.none if number & ~mask else self.all
        for shift, bit in enumerate(reversed(value.bits)):
            if mask >> shift & 1:
                found &= bit if number >> shift & 1 else ~bit
        return found

    def disagreement(self, first: Cases[Any], second: Cases[Any], same_choice: bool = False) -> Packets:
        """Where the values differ, or only one side has any.

        Choices with one label are alike, unless `same_choice` asks that they be the very same.
        """
        shared = first.sets.keys() & second.sets.keys()
        left, right = (
            {value: rest for value, own in a.items() if (rest := _less(own, b, value, shared)).satisfiable()}
            for a, b in ((first.sets, second.sets), (second.sets, first.sets))
        )
        found = self.union([*left.values(), *right.values()])
        for one, packets in left.items():
            for other, others in right.items() if isinstance(one, Value) else ():
                if isinstance(other, Value) and None in (one.constant, other.constant):
                    found &= ~self._equal(one, other, packets & others, same_choice)
        return found

    def _equal(self, one: Value, other: Value, packets: Packets, same_choice: bool) -> Packets:
        if len(one.bits) != len(other.bits):
            return self.none
        if one.label or other.label:
            return packets if one.label == other.label and not same_choice else self.none
        equal = self.all
        for first, second in zip(reversed(one.bits), reversed(other.bits), strict=True):
            equal &= first.equiv(second)
            # Only `af-to` moves an address's bits, and comparing far ones takes a node for each value.
            moved = (
                len(one.bits) > 16 and first != second and None not in (first.node_var(), second.node_var())
            )
            if moved and (equal := equal & packets).node_count() > _MOST_COMPARED + packets.node_count():
                return self.none
        return packets & equal

    def having(self, fields: checks.Fields, dst: Cases[Value] | None = None) -> Packets:
        found = self.all
        for name, spans in fields.items():
            found &= (
                self.test(dst, spans) if dst and name == "dst" else self.within(self._fields[name], spans)
            )
        return found

    def flawed(self, network: Network) -> Packets:
        """The packets that get past no side but a skipped one, and meet no rule."""
        return self.union(self.having(fields) for _, fields in checks.flaws(self.family, network))

    def stopped(self) -> Packets:
        """The packets that are dropped as they arrive, on any interface."""
        return self.union(self.having(fields) for _, fields in checks.on_arrival(self.family))

    def filterable(self, network: Network, per_link: bool) -> Packets:
        """Neither neighbor discovery, nor with a protocol that is only an extension header."""
        later = self.fragment & self.among(self.proto, protocols.LATER_FRAGMENT[self.family])
        absent = self.among(self.proto, *protocols.EXTENSIONS[self.family]) & ~later
        discovery = self.union(map(self.having, checks.neighbor_discovery(self.family, per_link)))
        return ~absent & (self.flawed(network) | ~discovery)

    def arrivals(self, network: Network) -> Packets:
        """The packets that can arrive, or that the firewall can send, and that get as far as a pass."""
        sent = self.among(self.arrival, *network.links) | self.own & ~self.fragment
        return sent & self.filterable(network, per_link=True) & ~self.stopped()


def _less(own: Packets, others: Mapping[Any, Packets], value: Any, shared: set[Any]) -> Packets:
    return own & ~others[value] if value in shared else own


class Point:
    """One member of a set: a packet, with every unknown settled."""

    def __init__(self, packets: Packets) -> None:
        self._cube = packets.pick_cube() or []

    def holds(self, packets: Packets) -> bool:
        while (variable := packets.node_var()) is not None:
            branches = packets.cofactors()
            assert branches
            packets = branches[0 if variable < len(self._cube) and self._cube[variable] else 1]
        return packets.valid()

    def number(self, value: Value) -> int:
        return sum(self.holds(bit) << shift for shift, bit in enumerate(reversed(value.bits)))
