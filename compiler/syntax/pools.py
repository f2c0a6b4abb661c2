"""Pools: the targets of translation and routing."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import partial

from p4pf.compiler.addresses import Address, Dynamic, Family, Operator, PortMatch, Prefix, Special, TableRef
from p4pf.compiler.printing.addresses import NAT_PORTS, format_pool_address
from p4pf.compiler.rules import Pool, PoolAddress, PoolType
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.hosts import Host
from p4pf.compiler.syntax.lexer import Problem

_TYPES = {each.value: each for each in PoolType}
_SWITCHES = ("static-port", "sticky-address", "endpoint-independent")


@dataclass
class Target:
    """A pool as written, before the rule's family picks among its addresses."""

    role: str
    """"nat", "rdr" or "route"."""
    hosts: list[Host]
    words: tuple[int, int] = (0, 0)
    ports: tuple[int, int | None] | None = None
    star: bool = False
    """`port first:*`."""
    type: PoolType | None = None
    key: bytes | None = None
    switches: frozenset[str] = frozenset()


def is_multiple(src: Cursor, address: Address | None) -> bool:
    """Whether a table or an interface may stand for more than one address of a family."""
    if isinstance(address, Dynamic):
        # pf tells an interface from a group by its last digit, which names in net.toml need not have.
        network = src.context.hosts.network
        single = address.name[-1].isdigit() or (network and network.interface(address.name))
        return "0" not in address.modifiers or not single
    return isinstance(address, TableRef)


def target(src: Cursor, role: str) -> Target:
    start = src.index
    listed = src.word == "{"
    changing = not listed and "bitmask" not in src.words and (src.modern or not _TYPES.keys() & {*src.words})
    item = partial(_next_hop if role == "route" else _translation_host, changing=changing)
    found = Target(role, [host for hosts in src.one_or_list(item) for host in hosts])
    if src.modern and listed and not all(isinstance(host.address, Prefix) for host in found.hosts):
        raise src.error("a list in a pool can hold only plain addresses")
    if role != "route" and src.accept("port"):
        if src.word.endswith(":*"):
            found.ports, found.star = (values.port_number(src, src.value("a port")[:-2]), None), True
        else:
            found.ports = values.port_range(src)
    _options(src, found)
    found.words = (start, src.index - 1)
    families = {host.family for host in found.hosts} - {None}
    if not src.modern and listed and role == "route" and len(families) > 1:
        raise src.error("the next hops in a list must be of one address family")
    return found


def _translation_host(src: Cursor, changing: bool) -> list[Host]:
    hosts = values.weighted(src, values.host(src, changing=changing))
    if hosts[0].interface:
        raise src.error("`@interface` is only for the next hop of a route")
    return hosts


def _next_hop(src: Cursor, changing: bool) -> list[Host]:
    if src.word == "(" and src.peek(2) != ")":
        src.advance()
        name = src.interface_name()
        hosts = [replace(host, interface=name) for host in values.host(src, changing=changing)]
        src.expect(")")
    elif src.modern:
        hosts = values.host(src, changing=changing and ":peer" in src.word)
        address = hosts[0].address
        if isinstance(address, Dynamic) and address.modifiers != ("peer",):
            raise src.error("a route needs a next hop, not the interface's own address", "add :peer")
    else:
        hosts = [Host(interface=src.interface_name())]
    return values.weighted(src, hosts)


def _options(src: Cursor, found: Target) -> None:
    while src.word in _TYPES or src.word in _SWITCHES:
        word = src.advance()
        if word in found.switches or (word in _TYPES and found.type):
            raise src.error("a pool has one type" if word in _TYPES else f"`{word}` is given twice")
        if word in _SWITCHES:
            found.switches |= {word}
            continue
        if word == "least-states":
            src.modern_only("`least-states`")
        found.type = _TYPES[word]
        if found.type is PoolType.SOURCE_HASH and src.at_name():
            found.key = _key(src)
    if src.word == "prefer-ipv6-nexthop":
        cause = "`prefer-ipv6-nexthop` is not supported: a next hop has the family of its packet"
        raise src.error(cause, None, src.index)


def _key(src: Cursor) -> bytes:
    text = src.phrase("a hash key")
    if not text.startswith("0x"):
        return hashlib.md5(text.encode(), usedforsecurity=False).digest()
    if not re.fullmatch("0x[0-9A-Fa-f]{32}", text):
        raise src.error("a hexadecimal key has 32 digits")
    return bytes.fromhex(text[2:])


def family_of(src: Cursor, found: Target, family: Family | None, *, filtering: bool) -> Family | None:
    """The rule's family, which the pool decides if nothing else has. A filter rule's pool must be clear."""
    families = list(dict.fromkeys(host.family for host in found.hosts if host.family))
    if family or not families:
        return family
    if len(families) > 1 and filtering:
        raise src.rule_error("the pool has both IPv4 and IPv6 addresses", found.words, "add inet or inet6")
    return families[0]


def build(src: Cursor, found: Target, family: Family | None, dst_port: PortMatch | None) -> Pool:
    def fail(cause: str) -> Problem:
        return src.rule_error(cause, found.words)

    hosts = [host for host in found.hosts if host.family in (None, family)]
    if not hosts:
        raise fail(
            f"the pool has no {'IPv4' if family is Family.INET else 'IPv6'} address, as the rule needs"
        )
    if any(
        isinstance(host.address, Prefix) and host.address.length > host.address.family.bits for host in hosts
    ):
        raise fail("the prefix length is too long for an IPv4 address")
    addresses = tuple(
        PoolAddress(
            None if host.address is Special.ANY else fit(host.address, family), host.interface, host.weight
        )
        for host in hosts
    )
    kind = found.type
    if len(addresses) > 1 or is_multiple(src, addresses[0].address):
        kind = kind or PoolType.ROUND_ROBIN
        if kind is PoolType.BITMASK:
            raise fail(f"a `{kind.value}` pool takes one address or network, not a list, table or interface")
    static = "static-port" in found.switches
    if static and found.role != "nat":
        raise fail("`static-port` is only for source translation")
    if static and found.ports not in (None, NAT_PORTS):
        raise fail("`static-port` cannot go with a port")
    first, last = (0, 0) if static else _ports(src, found, dst_port)
    return Pool(
        addresses,
        kind,
        found.key,
        (min(first, last), max(first, last)) if first or last else None,
        static,
        "sticky-address" in found.switches,
        "endpoint-independent" in found.switches,
        ports_reversed=first > last,
    )


def _ports(src: Cursor, found: Target, dst_port: PortMatch | None) -> tuple[int, int]:
    first, last = found.ports or (0, None)
    if found.role == "nat":
        return (first, last or first) if first or last else NAT_PORTS
    if found.star and dst_port and dst_port.operator is Operator.RANGE and dst_port.high is not None:
        last = first + dst_port.high - dst_port.low
    if last is not None and not (0 < first <= last <= 65535 or (not src.modern and 0 < last < first)):
        raise src.rule_error("the new ports must run from low to high, within 1 to 65535", found.words)
    return first, last or first


def fit(address: Address, family: Family | None) -> Address:
    """`(em0)/64` on an IPv4 rule means the whole address."""
    if isinstance(address, Dynamic) and family is Family.INET and (address.length or 0) >= 32:
        return replace(address, length=None)
    return address


def name_table(src: Cursor, pool: Pool) -> Pool:
    """Modern pfctl shows a pool of several addresses as a table that it has made up."""
    context = src.context
    if len(pool.addresses) == 1:
        return pool
    context.spend("pool addresses after list expansion", len(pool.addresses), src.position(0))
    if not src.modern:
        return pool
    name = f"__automatic_{context.automatic_tables}"
    context.automatic_tables += 1
    if context.listing is not None:
        items = " ".join(format_pool_address(item, context.dialect) for item in pool.addresses)
        context.echo(f"table <{name}> const {{ {items} }}")
    return replace(pool, table=name)
