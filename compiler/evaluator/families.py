"""`af-to`: what a flow is in the other address family. Mirrors p4src/stages/translate.p4."""

from typing import NamedTuple

from p4pf.compiler.addresses import Family, Prefix
from p4pf.compiler.evaluator.packet import Descriptor
from p4pf.compiler.protocols import DSTOPTS, FRAGMENT, HOPOPTS, ICMP_ECHO, ICMP_OF, ROUTING
from p4pf.compiler.rules import Pool, PoolAddress, PoolType, Rule

PREFIX_LENGTHS = (32, 40, 48, 56, 64, 96)
"""RFC 6052's. A longer prefix has the IPv4 address at the same place as the last."""
UNTRANSLATED = (HOPOPTS, 2, ROUTING, FRAGMENT, DSTOPTS)
"""IGMP, and what in IPv6 would be a header, with a protocol behind it that no rule has seen."""
_LOWER_HALF = (1 << 64) - 1


class Destination(NamedTuple):
    """The old address is converted as if under a prefix of `length` bits, and the pool then changes that."""

    pool: Pool
    length: int


def destination(rule: Rule) -> Destination | None:
    """None if the rule gives no prefix that could hold an IPv4 address."""
    target = _literal(rule.rdr)
    if rule.rdr and (target is None or (rule.rdr.type and rule.rdr.type is not PoolType.BITMASK)):
        return Destination(rule.rdr, 96)
    if rule.af_to is Family.INET and target is None:
        tested = rule.dst.address
        target = Prefix(Family.INET, 0, 0)
        length = tested.length if isinstance(tested, Prefix) and tested.length >= 32 else 96
    elif target is not None:
        length = target.length if target.family is Family.INET6 else 96
    elif source := _literal(rule.nat):
        length = min(source.length, 96)
        target = Prefix(Family.INET6, source.value >> 128 - length << 128 - length, length)
    else:
        return None
    pool = Pool((PoolAddress(target),), PoolType.BITMASK, ports=rule.rdr.ports if rule.rdr else None)
    return Destination(pool, min(length, 96)) if min(length, 96) in PREFIX_LENGTHS else None


def _literal(pool: Pool | None) -> Prefix | None:
    address = pool.addresses[0].address if pool and len(pool.addresses) == 1 else None
    return address if isinstance(address, Prefix) else None


def embedding(length: int) -> int:
    """The bits before the IPv4 address, not counting the byte that RFC 6052 skips."""
    return 88 if length == 96 else length


def converted(address: int, family: int, length: int) -> int:
    """The IPv4 address inside an IPv6 one, or an IPv6 address that has nothing but an IPv4 one."""
    shift = 96 - embedding(length)
    if family == 4:
        return (address & ~_LOWER_HALF | address << 8 & _LOWER_HALF) >> shift & 0xFFFFFFFF
    return address << shift & ~_LOWER_HALF | (address << shift & _LOWER_HALF) >> 8


def in_family(packet: Descriptor, family: int, length: int) -> Descriptor | None:
    """With its destination converted, and its source as it was. None if it has no counterpart."""
    if packet.proto in UNTRANSLATED:
        return None
    moved = packet._replace(family=int(family), dst=converted(packet.dst, family, length))
    if packet.proto not in ICMP_OF.values():
        return moved
    if (packet.proto, packet.icmp_type) != (ICMP_OF[packet.family], ICMP_ECHO[packet.family]):
        return None
    return moved._replace(proto=ICMP_OF[family], icmp_type=ICMP_ECHO[family], dport=ICMP_ECHO[family])
