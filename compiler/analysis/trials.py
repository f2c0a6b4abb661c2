"""Changes at run time that may set two rule sets apart. Where a proof fails, they give it a true example."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from ipaddress import ip_interface, ip_network

from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Descriptor, RuleList
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network import Interface, InterfaceAddress, Network, Route

Trial = tuple[str, list[Subject]]
"""What has happened, in words, and the rule sets after it."""

_RULES = {
    RuleList.FILTER: ("pass quick", "block quick", "pass", "block", "match scrub (min-ttl 9 max-mss 999)"),
    RuleList.NAT: ("nat inet all -> 192.0.2.1", "nat pass inet all -> 192.0.2.1"),
    RuleList.RDR: ("rdr inet all -> 192.0.2.1", "rdr pass inet all -> 192.0.2.1"),
    RuleList.BINAT: ("binat inet from 0.0.0.0/1 to any -> 128.0.0.0/1",),
    RuleList.SCRUB: ("scrub all min-ttl 9",),
    RuleList.ETHER: ("ether pass quick", "ether block quick", "ether pass", "ether block"),
}
_DEFAULTS = (ip_network("0.0.0.0/0"), ip_network("::/0"))
_SPARE = {4: ip_interface("198.18.0.1/24"), 6: ip_interface("2001:2::1/64")}


def filled_anchors(subjects: Sequence[Subject], places: Iterable[tuple[str, RuleList]]) -> Iterator[Trial]:
    """One simple rule in one anchor."""
    ranked = [(rank, place, text) for place, kind in places for rank, text in enumerate(_RULES[kind])]
    for _, place, text in sorted(ranked):
        # A name that sorts right after that of the anchor before the gap.
        before, _, last = place.rpartition("/../")
        path = f"{before}0" if before else last.replace("*", "0")
        filled = load_ruleset(text, subjects[0].network, name=f"anchor {path}", anchor=path)
        changed = [replace(each, configuration=each.configuration.load(filled)) for each in subjects]
        yield f"anchor {path} holds `{text}`", changed


def other_networks(subjects: Sequence[Subject], suspects: Sequence[Descriptor]) -> Iterator[Trial]:
    """One edit to net.toml. The later ones concern the addresses of the suspect packets."""
    network = subjects[0].network
    moves = list(_default_routes(network))
    for given, changed in (*moves, *_addresses(network, suspects)):
        yield (
            given,
            [replace(each, configuration=each.configuration.with_network(changed)) for each in subjects],
        )
    # Without parentheses, `egress` stands for the addresses that it had at the last load.
    for given, changed in moves if any("egress" in each.text for each in subjects) else ():
        try:
            reloaded = [each.rewritten(each.text, changed) for each in subjects]
        except ConfigError:
            continue
        yield f"{given} and the rules are loaded again", reloaded


def _routable(network: Network) -> list[Interface]:
    return [each for each in network.interfaces if each.carries and network.home(each.id) == each.id]


def _default_routes(network: Network) -> Iterator[tuple[str, Network]]:
    others = [route for route in network.routes if route.prefix.prefixlen]
    # Those that have it now come last: for them only its gateway changes.
    for link in sorted(_routable(network), key=lambda each: "egress" in each.groups):
        defaults = [Route(prefix, link) for prefix in _DEFAULTS]
        yield f"the default route leads straight out of {link.name}", _rebuilt(network, [*others, *defaults])
    yield "there is no default route", _rebuilt(network, others)


def _addresses(network: Network, suspects: Sequence[Descriptor]) -> Iterator[tuple[str, Network]]:
    ends = [format_ip(Family(each.family), end) for each in suspects for end in (each.src, each.dst)]
    spares = [_SPARE[each.family] for each in suspects]
    hosts = [each for each in map(ip_interface, dict.fromkeys(ends)) if _is_free(network, each)]
    for link in _routable(network):
        for spare in spares:
            kept = (each for each in link.addresses if each.version != spare.version)
            yield f"{link.name} is renumbered to {spare}", _readdressed(network, link, (spare, *kept))
        yield f"{link.name} has no address", _readdressed(network, link, ())
        for host in (*spares, *hosts):
            yield f"{link.name} also has {host}", _readdressed(network, link, (*link.addresses, host))
        for host in hosts:
            routes = [*network.routes, Route(host.network, link)]
            yield f"a route to {host.ip} leads straight out of {link.name}", _rebuilt(network, routes)


def _is_free(network: Network, host: InterfaceAddress) -> bool:
    ip = host.ip
    return not (network.owner(ip) or ip.is_multicast or ip.is_loopback or ip.is_unspecified or ip.is_reserved)


def _readdressed(network: Network, link: Interface, addresses: tuple[InterfaceAddress, ...]) -> Network:
    changed = replace(link, addresses=addresses)
    gone = {each.network for each in link.addresses} - {each.network for each in addresses}
    routes = [each for each in network.routes if each.prefix not in gone]
    routes += [Route(each.network, link) for each in addresses if each not in link.addresses]
    return _rebuilt(network.with_interfaces([changed]), routes)


def _rebuilt(network: Network, routes: Sequence[Route]) -> Network:
    """With these routes, of which the last for a prefix counts, and the `egress` group that follows."""
    outward = {route.interface.name for route in routes if not route.prefix.prefixlen}
    interfaces = []
    for each in network.interfaces:
        groups = [group for group in each.groups if group != "egress"] + ["egress"] * (each.name in outward)
        interfaces.append(replace(each, groups=tuple(groups)))
    return replace(network, routes=tuple({each.prefix: each for each in routes}.values())).with_interfaces(
        interfaces
    )
