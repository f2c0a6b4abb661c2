"""Rules that can't be enforced once the firewall has a host of its own."""

from collections.abc import Iterable, Iterator

from p4pf.compiler.accounts import UNKNOWN, id_of
from p4pf.compiler.addresses import AddressRange, Dynamic, Endpoint, Family, Prefix
from p4pf.compiler.diagnostics import Diagnostic
from p4pf.compiler.evaluator.address_sets import dynamic_prefixes
from p4pf.compiler.evaluator.owners import tells_owners_apart
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Direction, Pool, Rule

_OWNED_PROTOCOLS = (None, 6, 17)
_LOOPBACK = Prefix(Family.INET, 127 << 24, 8)
_LOOPBACK6 = Prefix(Family.INET6, 1, 128)


def host_refusals(rules: Iterable[Rule], network: Network) -> list[Diagnostic]:
    if not network.has_host:
        return []
    local = [_LOOPBACK, _LOOPBACK6, *dynamic_prefixes(network, Dynamic("self"))]
    found = (
        Diagnostic(rule.position, cause, hint)
        for rule in rules
        if rule.user or rule.group or rule.nat or rule.rdr or rule.divert
        for cause, hint in _refusals(rule, network, local)
    )
    return list(dict.fromkeys(found))


def _refusals(rule: Rule, network: Network, local: list[Prefix]) -> Iterator[tuple[str, str]]:
    if (rule.user or rule.group) and _may_have_owner(rule, None if network.per_link else local):
        yield from _owner_refusals(rule, network)
    turned = {Direction.IN: rule.nat, Direction.OUT: rule.rdr}.get(rule.direction) if rule.direction else None
    if (
        network.per_link
        and turned
        and not rule.af_to
        and any(_is_local(item.address, local) for item in turned.addresses)
    ):
        yield (
            "as in pf, inbound `nat-to` and outbound `rdr-to` can't give the host's own address",
            "translate in the other direction",
        )
    diverted = rule.divert and rule.divert.address
    if diverted == _LOOPBACK6 or (rule.family is not Family.INET and _holds_loopback6(rule.rdr, network)):
        yield (
            "::1 cannot be reached through the host port: Linux takes it only from its own loopback",
            "keep the rule to `inet`, or give the loopback interface a second IPv6 address, and use that",
        )
    elif diverted and not _overlaps(diverted.family, diverted.value, diverted.last, local):
        yield (
            f"`divert-to` needs one of the firewall's addresses, not {diverted}",
            "use 127.0.0.1, or `rdr-to`",
        )


def _owner_refusals(rule: Rule, network: Network) -> Iterator[tuple[str, str]]:
    own = "could apply to the firewall's own traffic, and"
    if tells_owners_apart(rule.group, group=True):
        yield f"`group` {own} Linux does not tell a socket's group", "name the users, with `user`"
    if rule.user is None or not tells_owners_apart(rule.user):
        return
    if not network.guarded:
        yield (
            f"`user` {own} this switch cannot see a socket's owner",
            "tell that traffic apart by address and port, or guard the machine: `p4pf run` without --net",
        )
    for name in (rule.user.low, rule.user.high):
        if name not in (None, UNKNOWN) and id_of(name) is None:
            yield f"there is no user `{name}` here to compare with", "give the number"


def _is_local(address: object, local: list[Prefix]) -> bool:
    if isinstance(address, Dynamic):
        return set(address.modifiers) <= {"0"}
    return isinstance(address, Prefix) and _overlaps(address.family, address.value, address.last, local)


def _holds_loopback6(pool: Pool | None, network: Network) -> bool:
    return pool is not None and any(
        _LOOPBACK6 in dynamic_prefixes(network, Dynamic(item.address.name))
        if isinstance(item.address, Dynamic)
        else item.address == _LOOPBACK6
        for item in pool.addresses
    )


def _may_have_owner(rule: Rule, local: list[Prefix] | None) -> bool:
    """A socket is at the destination of an inbound packet, and at the source of an outbound one.

    Without `local`, the firewall may come to have any address.
    """
    if rule.protocol not in _OWNED_PROTOCOLS or local is None:
        return rule.protocol in _OWNED_PROTOCOLS
    arriving = bool(rule.rdr or rule.divert) or _may_be_local(rule.dst, local)
    return (rule.direction is not Direction.OUT and arriving) or (
        rule.direction is not Direction.IN and _may_be_local(rule.src, local)
    )


def _may_be_local(end: Endpoint, local: list[Prefix]) -> bool:
    """Only a literal address rules that out: tables and interfaces change under a loaded rule."""
    address = end.address
    if end.negated or not isinstance(address, Prefix | AddressRange):
        return True
    first = address.value if isinstance(address, Prefix) else address.first
    return _overlaps(address.family, first, address.last, local)


def _overlaps(family: Family, first: int, last: int, prefixes: list[Prefix]) -> bool:
    return any(each.family is family and first <= each.last and each.value <= last for each in prefixes)
