"""Rules that test what an earlier rule of the same pass may have translated.

The filter sees a packet only as it arrived. But if all that a pool can give passes a test, or none of it,
then knowing which rule translated the packet is enough. Otherwise the evaluator must decide.
"""

import enum
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from p4pf.compiler.evaluator import Configuration, pool_members
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import PoolType
from p4pf.compiler.spans import Spans, intersection, merged, table_spans
from p4pf.compiler.tables.boxes import NO_NEEDS, Box, address_set, address_span
from p4pf.compiler.tables.pools import Translation
from p4pf.compiler.tables.program import Point, Premises, Written

COMPARISONS = 200_000
_LOOKED_UP = 256  # addresses of a pool that are looked up in a table one by one
_SMALL_TABLE = 1024  # one that is compared whole with a larger pool
_IPV6 = 1 << 128


class Field(enum.IntEnum):
    SRC = 0
    SPORT = 1
    DST = 2
    DPORT = 3
    # No part of a packet: a pool that may be empty has applied, which must drop it even if another follows.
    NAT_POOL = 4
    RDR_POOL = 5


_FIELDS = {"nat": (Field.SRC, Field.SPORT, Field.NAT_POOL), "rdr": (Field.DST, Field.DPORT, Field.RDR_POOL)}


def read_by(translations: Iterable[Translation]) -> set[Field]:
    """The switch carries out only the last of each purpose, so that must not build on an earlier one."""
    fields = set()
    for each in translations:
        (address, port, pool), nat = _FIELDS[each.purpose], each.purpose == "nat"
        fields.add(pool)
        if each.pool.type is PoolType.BITMASK or (nat and each.pool.type is PoolType.SOURCE_HASH):
            fields.add(address)
        if each.ports is None or (not nat and each.ports[0] != each.ports[1]):
            fields.add(port)
    return fields


def opened(box: Box, fields: Iterable[Field] = Field) -> Box:
    """The box without its tests of some fields."""
    for field in fields:
        if field is Field.SRC:
            box = box._replace(src=None, src_class=NO_NEEDS)
        elif field is Field.DST:
            box = box._replace(dst=None, dst_class=NO_NEEDS)
        elif field is Field.SPORT:
            box = box._replace(sport=None)
        elif field is Field.DPORT and box.service:
            box = box._replace(service=merged(map(_any_port, box.service)))
    return box


def _any_port(span: tuple[int, int]) -> tuple[int, int]:
    """Other protocols have no port, or a type and a code in its place."""
    first, last = span
    return first & ~0xFFFF if first >> 16 in (TCP, UDP) else first, last | 0xFFFF * (last >> 16 in (TCP, UDP))


def _inside(values: Spans, tested: Spans | None) -> bool | None:
    """True if all the values are in `tested`, False if none is."""
    common = intersection(values, tested) or ()
    return None if common and merged(common) != values else bool(common)


def in_set(configuration: Configuration, name: Hashable, values: Spans) -> bool | None:
    """The same for a set that may change without the rules, such as a table. `values` has one family."""
    addresses = address_set(configuration, name)
    family, shift = (6, 0) if values[0][0] & _IPV6 else (4, 96)
    plain = tuple(((first & _IPV6 - 1) >> shift, (last & _IPV6 - 1) >> shift) for first, last in values)
    if sum(last - first + 1 for first, last in plain) <= _LOOKED_UP:
        found = {addresses.contains(family, each) for first, last in plain for each in range(first, last + 1)}
        return found.pop() if len(found) == 1 else None
    return _inside(plain, table_spans(addresses, family)) if len(addresses) <= _SMALL_TABLE else None


class _Writer(NamedTuple):
    mark: Hashable
    field: Field
    values: tuple[Spans, ...]
    """Of an address, for each family. Empty if they are not known, or may change without the rules."""


class Rewrites:
    """The translating marks so far."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._writers: dict[Box, dict[_Writer, None]] = {}  # by the packets that they may apply to
        self._written: dict[Box, set[Field]] = {}  # the same, with those from before `clear`
        self.premises: Premises = {}
        self.comparisons = 0

    def __bool__(self) -> bool:
        return bool(self._writers)

    @property
    def writers(self) -> Hashable:
        """All that `split` goes by, but for its premises."""
        return tuple((box, tuple(writers)) for box, writers in self._writers.items())

    @property
    def has_written(self) -> bool:
        return bool(self._written)

    def copy(self) -> "Rewrites":
        """For rules that add none, and find premises of their own."""
        other = Rewrites(self._configuration)
        other._writers, other.comparisons = dict(self._writers), self.comparisons
        return other

    def clear(self) -> None:
        self._writers.clear()

    def add(self, mark: Hashable, translation: Translation, box: Box) -> set[Field]:
        """Returns the fields that it writes."""
        ref, pool, spans = translation.ref, translation.pool, []
        for family, scope in ((4, box.scope & (1 << 256) - 1), (6, box.scope >> 256)):
            if scope and not translation.tables(self._configuration):
                members = pool_members(self._configuration, ref, pool, family)
                spans.append(merged(address_span(family, each.value, each.prefix.last) for each in members))
        address, port, doubt = _FIELDS[translation.purpose]
        values: dict[Field, tuple[Spans, ...]] = {address: tuple(spans)}
        if translation.ports:
            values[port] = ((translation.ports,),)
        if not (spans and all(spans)):
            values[doubt] = ()
        loose = opened(box)._replace(context=NO_NEEDS)
        self._writers.setdefault(loose, {}).update({_Writer(mark, *each): None for each in values.items()})
        self._written.setdefault(loose, set()).update(values)
        return set(values)

    def may_write(self, box: Box, field: Field) -> bool:
        others = [other for other, fields in self._written.items() if field in fields]
        self.comparisons += len(others)
        return bool(others) and (self.comparisons > COMPARISONS or any(map(opened(box).meet, others)))

    def split(self, box: Box, read: set[Field], point: Point) -> tuple[list[Box], list[Box]]:
        """Where a rule matches, and where that is in doubt. Its own translations `read` some fields."""
        tested = [field for field in Field if field in read or opened(box, (field,)) != box]
        loose = opened(box)
        answers: dict[Field, dict[bool | None, set[Hashable]]] = {}
        for other, writers in self._writers.items() if tested else ():
            self.comparisons += 1
            if loose.meet(other):
                self.comparisons += len(writers)
                for writer in (each for each in writers if each.field in tested):
                    answer = self._passes(box, writer)
                    if writer.field in read and answer is not False:
                        answer = None
                    answers.setdefault(writer.field, {}).setdefault(answer, set()).add(writer.mark)

        def needing(box: Box, field: Field, rules: set[Hashable] | None) -> Box:
            fact = point, Written(field, (rules and frozenset(rules)) or None)
            return box._replace(context=box.context | {(fact, rules is not None)})

        exact, doubtful = [box], []
        for field, rules in sorted(answers.items()):
            # Whatever translates a port translates its address too.
            untouched = (point, Written(field - 1)), False
            passing = (
                each for each in exact if field in (Field.SRC, Field.DST) or untouched not in each.context
            )
            passed = [
                needing(opened(each, (field,)), field, rules[True]) for each in passing if True in rules
            ]
            exact = [needing(each, field, None) for each in exact] + passed
            if None in rules:
                doubtful.append(needing(opened(box, answers), field, rules[None]))
        return exact, doubtful

    def _passes(self, box: Box, writer: _Writer) -> bool | None:
        """Whether what the writer gives passes the box's test of that field."""
        found: set[bool | None] = set()
        for values in writer.values:
            if not values:
                found.add(None)  # an empty pool drops the packet there and then
            elif writer.field is Field.SPORT:
                found.add(_inside(values, box.sport))
            elif writer.field is Field.DPORT:
                protos = [
                    proto << 16 for proto in (TCP, UDP) if _inside(((proto << 16,) * 2,), opened(box).service)
                ]
                ports = tuple((proto | first, proto | last) for proto in protos for first, last in values)
                found.add(
                    _inside(ports, box.service) if ports and box.service != opened(box).service else None
                )
            elif box.scope >> 256 if values[0][0] & _IPV6 else box.scope & (1 << 256) - 1:
                spans, needs = (
                    (box.src, box.src_class) if writer.field is Field.SRC else (box.dst, box.dst_class)
                )
                parts = {_inside(values, spans)}
                for name, wanted in needs:
                    if (name, values) not in self.premises:
                        self.premises[name, values] = in_set(self._configuration, name, values)
                    parts.add(None if (held := self.premises[name, values]) is None else held == wanted)
                found.add(False if False in parts else None if None in parts else True)
        return found.pop() if len(found) == 1 else None
