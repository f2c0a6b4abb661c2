"""The choices that rules leave to whoever runs them."""

from dataclasses import replace
from typing import Protocol

from p4pf.compiler.addresses import AddressRange, Dynamic, Family, Prefix, TableEntry, TableRef
from p4pf.compiler.evaluator.address_sets import dynamic_prefixes
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.packet import Descriptor
from p4pf.compiler.evaluator.registry import RuleRef
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Pool, PoolType, Rule
from p4pf.compiler.spans import prefixes


class Hooks(Protocol):
    """A translation may be asked for and not used, so it should reserve nothing."""

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        """The new source address and port, or None if the pool has none."""

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        """The new destination address and port, or None if the pool has none."""

    def draw(self) -> int:
        """32 random bits, for `probability`."""

    def within_rate(self, ref: RuleRef) -> bool:
        """Count a packet against the rule's `max-pkt-rate`, and say if the rule still matches."""

    def owner(self, packet: Descriptor) -> int | None:
        """The user whose socket on the firewall sends or takes the packet, if there is one."""


def pool_members(configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> list[TableEntry]:
    """A pool's prefixes of one family as they are now, each with its weight and interface."""
    found: list[TableEntry] = []
    for member in pool.addresses:
        address = member.address
        if isinstance(address, TableRef):
            entries = configuration.table(ref.path, address.name).addresses
            found += sorted((each for each in entries if not each.negated), key=lambda each: each.prefix)
        elif isinstance(address, Prefix | Dynamic | AddressRange):
            found += [
                TableEntry(each.family, each.value, each.length, False, member.weight, member.interface)
                for each in _prefixes(configuration.network, address)
            ]
    return [each for each in found if each.family == family]


def _prefixes(network: Network, address: Prefix | Dynamic | AddressRange) -> list[Prefix]:
    if isinstance(address, Prefix):
        return [address]
    if isinstance(address, Dynamic):
        # A link-local address can't stand for a host beyond its link.
        found = dynamic_prefixes(network, address)
        if address.name == "egress" and network.per_link:
            found = _by_default_route(network, address) or found
        return [each for each in found if each.family is Family.INET or each.value >> 118 != 0xFE80 >> 6]
    spans = ((address.first, address.last),)
    return [Prefix(address.family, *each) for each in prefixes(spans, address.family.bits)]


def _by_default_route(network: Network, egress: Dynamic) -> list[Prefix]:
    """The two families may have different uplinks, and a flow must have the address of its own."""
    defaults = (route for route in network.routes if not route.prefix.prefixlen)
    return [
        prefix
        for route in defaults
        for name in route.names
        for prefix in dynamic_prefixes(network, replace(egress, name=name))
        if prefix.family == route.prefix.version and name != "lo0"
    ]


def redirect_port(rule: Rule, pool: Pool, packet: Descriptor) -> int:
    """The destination port that an rdr pool gives a packet."""
    if pool.ports is None or packet.proto not in (TCP, UDP):
        return packet.dport
    first, last = pool.ports
    base = rule.dst.port.low if rule.dst.port else 0
    return first + (packet.dport - base) % (last - first + 1)


def graft(prefix: Prefix | TableEntry, address: int) -> int:
    """The prefix's network with the address's host part."""
    return prefix.value | address & (1 << prefix.family.bits - prefix.length) - 1


class FirstChoice:
    """Hooks without memory or chance: a pool's first address and port, the lowest draw, no rate reached."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address = self._address(ref, pool, packet.family, packet.src)
        if address is None:
            return None
        if pool.static_port or pool.ports is None or packet.proto not in (TCP, UDP):
            return address, packet.sport
        return address, pool.ports[0]

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address = self._address(ref, pool, packet.family, packet.dst)
        return None if address is None else (address, redirect_port(ref.rule, pool, packet))

    def draw(self) -> int:
        return 0

    def within_rate(self, ref: RuleRef) -> bool:
        return True

    def owner(self, packet: Descriptor) -> int | None:
        return None

    def _address(self, ref: RuleRef, pool: Pool, family: int, old: int) -> int | None:
        members = pool_members(self._configuration, ref, pool, family)
        if not members:
            return None
        return graft(members[0], old) if pool.type is PoolType.BITMASK else members[0].value
