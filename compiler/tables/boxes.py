"""A rule's criteria as a box: one set for each parameter, all of which a packet must be in."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from p4pf.compiler.addresses import Dynamic, Endpoint, Special, TableRef
from p4pf.compiler.evaluator import AddressSet, Configuration, RuleList, RuleRef, pool_members
from p4pf.compiler.evaluator.criteria import (
    EVERY_KIND,
    bounds,
    family_of,
    interface_mask,
    kinds_of,
)
from p4pf.compiler.evaluator.owners import accepts_unknown_owner
from p4pf.compiler.evaluator.packet import ECN_BITS
from p4pf.compiler.network import GROUPS
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Dialect, Direction, Rule, TcpFlags
from p4pf.compiler.spans import Spans, complement, intersection, merged, runs
from p4pf.compiler.tables.layout import ADDRESS_WIDTH
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind

Needs = frozenset[tuple[Hashable, bool]]
"""Facts that a class must have (True) or lack (False)."""
NO_NEEDS: Needs = frozenset()

EVERY_SCOPE = (1 << 512) - 1
_IPV6 = 1 << 128
_OWNED = merged((proto << 16, proto << 16 | 0xFFFF) for proto in (TCP, UDP))
_UNOWNED = complement(_OWNED, 24)
FLAG_ORDER = (0x01, 0x04, 0x08, 0x20, 0x40, 0x80, 0x10, 0x02)
"""TCP's flags from the lowest bit of a shape up. SYN and ACK are on top, so `flags S/SA` is one prefix."""


class Box(NamedTuple):
    """None is every value."""

    scope: int = EVERY_SCOPE
    """A bit for each interface id, then the same again for IPv6."""
    dst: Spans | None = None
    src: Spans | None = None
    service: Spans | None = None
    """Protocol, then destination port or ICMP type and code."""
    sport: Spans | None = None
    shape: Spans | None = None
    """Whether TCP, then the kind of packet, then TCP's flags."""
    tos: Spans | None = None
    received: Spans | None = None
    dst_class: Needs = NO_NEEDS
    src_class: Needs = NO_NEEDS
    context: Needs = NO_NEEDS

    def meet(self, other: "Box") -> "Box | None":
        """The packets in both, or None if there can be none."""
        scope = self.scope & other.scope
        if not scope:
            return None
        spans = []
        for one, two in zip(self[1:8], other[1:8], strict=True):
            both = intersection(one, two)
            if both == ():
                return None
            spans.append(both)
        needs = [
            one | two if one and two else one or two for one, two in zip(self[8:], other[8:], strict=True)
        ]
        if any((fact, not wanted) in each for each in needs for fact, wanted in each):
            return None
        return Box._make((scope, *spans, *needs))

    def covers(self, other: "Box") -> bool:
        return self.meet(other) == other


ANYTHING = Box()


def address_key(family: int, address: int) -> int:
    return address << 96 if family == 4 else _IPV6 | address


def address_span(family: int, first: int, last: int) -> tuple[int, int]:
    return address_key(family, first), address_key(family, last + 1) - 1 if family == 4 else _IPV6 | last


def address_set(configuration: Configuration, name: Hashable) -> AddressSet:
    """The set that a fact about an address names: a table, an `(interface)`, or what is routed somewhere."""
    if isinstance(name, tuple):
        return configuration.table(*name).addresses
    if isinstance(name, Dynamic):
        return configuration.dynamic(name)
    return configuration.routed(name if isinstance(name, int) else None)


def with_socket(direction: Direction) -> list[Box]:
    """Boxes that hold every packet for which the firewall may have a socket."""
    box, ours = Box(service=_OWNED), frozenset({(Dynamic("self"), True)})
    if direction is Direction.OUT:
        return [box._replace(received=((IFACE_SELF, IFACE_SELF),))]
    groups = merged(address_span(each.version, int(each[0]), int(each[-1])) for each in GROUPS)
    broadcasts = frozenset({(Dynamic("self", ("broadcast",)), True)})
    return [box._replace(dst_class=ours), box._replace(dst_class=broadcasts), box._replace(dst=groups)]


def boxes_of(configuration: Configuration, ref: RuleRef, dialect: Dialect, direction: Direction) -> list[Box]:
    """Disjoint boxes for what a rule matches with no socket, leaving aside tags, chance and rates."""
    rule = ref.rule
    if rule.direction not in (None, direction) or ref.id in configuration.expired:
        return []
    addresses = rule.src.address, rule.dst.address
    if ref.list is RuleList.BINAT:
        return _boxes(configuration, ref, dialect, direction)
    tables = [configuration.table_key(ref.path, each.name) for each in addresses if type(each) is TableRef]
    network, known, boxes = rule.memo.get("boxes", (None, None, None))
    if network is not configuration.network or known != (dialect, *tables):
        boxes = _boxes(configuration, ref, dialect, direction)
        rule.memo["boxes"] = configuration.network, (dialect, *tables), boxes
    return boxes  # type: ignore[no-any-return]


def _boxes(configuration: Configuration, ref: RuleRef, dialect: Dialect, direction: Direction) -> list[Box]:
    rule = ref.rule
    kinds = kinds_of(rule, dialect)
    if ref.list not in (RuleList.FILTER, RuleList.SCRUB):
        kinds &= 1 << FlowKind.PLAIN | 1 << FlowKind.ANSWER
    interfaces = interface_mask(configuration.network, rule.interface)
    shares: Iterable[tuple[int, int | None]] = [(interfaces, None)]
    if Special.URPF_FAILED in (rule.src.address, rule.dst.address):
        ids = (each.id for each in configuration.network.interfaces if each.port is not None)
        shares = [(interfaces & 1 << each, each) for each in ids]
    boxes = (_box(configuration, ref, direction, kinds, *share) for share in shares)
    return [box for box in boxes if box.scope and () not in box]


def _box(
    configuration: Configuration,
    ref: RuleRef,
    direction: Direction,
    kinds: int,
    interfaces: int,
    via: int | None,
) -> Box:
    rule = ref.rule
    family = family_of(rule)
    src, src_class = _address(configuration, ref, rule.src, via)
    dst, dst_class = _address(configuration, ref, rule.dst, via)
    if ref.list is RuleList.BINAT and direction is Direction.IN:
        src, src_class, dst, dst_class = dst, dst_class, _binat_targets(configuration, ref), NO_NEEDS
    received = runs(interface_mask(configuration.network, rule.received_on)) if rule.received_on else None
    return Box(
        scope=(interfaces if family != 6 else 0) | (interfaces << 256 if family != 4 else 0),
        dst=dst,
        src=src,
        service=_service(rule),
        sport=rule.src.port.intervals() if rule.src.port else None,
        shape=_shape(kinds, rule.flags if rule.protocol in (None, 0, TCP) else None),
        tos=_tos(rule.tos) if rule.tos else None,
        received=received,
        dst_class=dst_class,
        src_class=src_class,
    )


def _address(
    configuration: Configuration, ref: RuleRef, endpoint: Endpoint, via: int | None
) -> tuple[Spans | None, Needs]:
    address, negated = endpoint.address, endpoint.negated
    if address is Special.ANY:
        return () if negated else None, NO_NEEDS
    if literal := bounds(endpoint):
        spans = (address_span(family_of(ref.rule) or 4, *literal),) if literal[0] <= literal[1] else ()
        return complement(spans, ADDRESS_WIDTH) if negated else spans, NO_NEEDS
    if isinstance(address, TableRef):
        return None, frozenset({(configuration.table_key(ref.path, address.name), not negated)})
    if isinstance(address, Dynamic):
        return None, frozenset({(address, not negated)})
    if isinstance(address, Special):
        return None, frozenset({(via if address is Special.URPF_FAILED else None, negated)})
    return None if negated else (), NO_NEEDS


def _binat_targets(configuration: Configuration, ref: RuleRef) -> Spans | None:
    pool = ref.rule.nat
    if pool is None:
        return None
    members = (each for family in (4, 6) for each in pool_members(configuration, ref, pool, family))
    return merged(address_span(each.family, each.value, each.prefix.last) for each in members)


def _service(rule: Rule) -> Spans | None:
    owners = None if accepts_unknown_owner(rule) else _UNOWNED
    if not (rule.protocol or rule.src.port or rule.dst.port):
        return owners
    values: Spans = ((0, 0xFFFF),)
    if rule.dst.port:
        values = rule.dst.port.intervals()
    elif rule.icmp_type is not None:
        codes = (0, 0xFF) if rule.icmp_code is None else (rule.icmp_code, rule.icmp_code)
        values = ((rule.icmp_type << 8 | codes[0], rule.icmp_type << 8 | codes[1]),)
    protocols = (rule.protocol,) if rule.protocol else (TCP, UDP)
    spans = tuple((proto << 16 | first, proto << 16 | last) for proto in protocols for first, last in values)
    return intersection(spans, owners)


@lru_cache(maxsize=1024)
def _shape(kinds: int, flags: TcpFlags | None) -> Spans | None:
    if kinds == EVERY_KIND and not (flags and flags.mask):
        return None
    found = []
    for kind in (each for each in FlowKind if kinds >> each & 1):
        other, tcp = kind << 8, 1 << 10 | kind << 8
        found.append((other, other | 0xFF))
        if not (flags and flags.mask):
            found.append((tcp, tcp | 0xFF))
        elif kind is FlowKind.PLAIN:
            found += [
                (tcp | bits, tcp | bits) for bits in range(256) if flags_of(bits) & flags.mask == flags.value
            ]
    return merged(found)


def flags_of(bits: int) -> int:
    return sum(flag for place, flag in enumerate(FLAG_ORDER) if bits >> place & 1)


def _tos(tos: int) -> Spans:
    return () if tos & ECN_BITS else ((tos, tos | ECN_BITS),)
