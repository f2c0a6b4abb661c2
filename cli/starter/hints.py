"""What a rule set gives away about the network it was written for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from p4pf.compiler.addresses import Dynamic, Family, Prefix
from p4pf.compiler.rules import Action, Direction, Pool, Rule, RuleSet

_OUTSIDE_WORD = re.compile(r"(^|_)(ext|wan|isp|uplink|outside|pppoe)", re.IGNORECASE)
_PRIVATE = tuple(IPv4Network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"))


@dataclass
class Hints:
    outside: list[str] = field(default_factory=list)
    """Names that seem to face the Internet, the likeliest first."""
    networks: list[tuple[str | None, IPv4Network]] = field(default_factory=list)
    """Private networks, each with the interface that it seems to be on, if any."""
    machines: list[IPv4Address] = field(default_factory=list)
    """Targets of redirection, and gateways."""
    ipv6: bool = False
    tables: dict[int, str | None] = field(default_factory=dict)
    """Routing tables, each with the interface that it seems to lead out by, if any."""


def find_hints(ruleset: RuleSet | None, names: list[str]) -> Hints:
    hints = Hints()
    if ruleset:
        for rule in (rule for part in ruleset.walk() for rule in part.all_rules()):
            _learn(hints, rule)
        hints.outside += [macro.value.strip() for macro in ruleset.macros if _OUTSIDE_WORD.search(macro.name)]
    hints.outside += filter(_OUTSIDE_WORD.search, names)
    hints.networks.sort(key=lambda hint: hint[0] is None)
    return hints


def _learn(hints: Hints, rule: Rule) -> None:
    on = rule.interface.name if rule.interface and not rule.interface.negated else None
    hints.ipv6 |= rule.family is Family.INET6
    if rule.rtable and not hints.tables.get(rule.rtable):
        hints.tables[rule.rtable] = on if rule.direction is Direction.OUT else None
    if rule.nat:
        hints.outside += [on] if on else []
        hints.outside += [
            each.address.name for each in rule.nat.addresses if isinstance(each.address, Dynamic)
        ]
    if rule.action is not Action.BLOCK and not rule.src.negated and (source := _private(rule.src.address)):
        arrives = rule.direction is Direction.IN
        if source.prefixlen > 16 and (arrives or rule.nat):
            hints.networks.append((on if arrives else None, _subnet(source)))
    gateways = list(_targets(rule.route.pool if rule.route else None))
    # A redirection to the first address of a network most likely means the firewall itself.
    for interface, target in (*_targets(rule.rdr), *gateways):
        hints.networks.append((interface, _subnet(target)))
        if (interface, target) in gateways or target.network_address != _subnet(target)[1]:
            hints.machines.append(target.network_address)


def _targets(pool: Pool | None) -> Iterator[tuple[str | None, IPv4Network]]:
    for each in pool.addresses if pool else ():
        if (target := _private(each.address)) and target.prefixlen == 32:
            yield each.interface, target


def _private(address: object) -> IPv4Network | None:
    if not isinstance(address, Prefix) or address.family is not Family.INET:
        return None
    network = IPv4Network((address.value, address.length))
    return network if any(network.subnet_of(each) for each in _PRIVATE) else None


def _subnet(network: IPv4Network) -> IPv4Network:
    return network.supernet(new_prefix=24) if network.prefixlen > 28 else network
