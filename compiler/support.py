"""What parses and prints, but is refused or only warned about. docs/pf-conf.md has the full table."""

from collections.abc import Iterator

from p4pf.compiler import limits
from p4pf.compiler.addresses import AddressRange, Dynamic, Family, RouteLabel
from p4pf.compiler.diagnostics import Diagnostic, Position, did_you_mean
from p4pf.compiler.evaluator import families
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.evaluator.copies import copy_hop, copy_target
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.host_rules import host_refusals
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import AH
from p4pf.compiler.queues import misdirected
from p4pf.compiler.rules import (
    FILTERING,
    Action,
    Dialect,
    Direction,
    DivertKind,
    InterfaceMatch,
    PoolType,
    RouteKind,
    Rule,
    RuleSet,
    StateKind,
)

_NAMING = (InterfaceMatch, Dynamic)
_NOT_SHAPED = "dummynet has no effect: shape with queues"
_AH_IS_SEEN_THROUGH = "blocking `proto ah` is not supported: the rules see the protocol behind it"
_TRANSLATED_TWICE = "if a nat, rdr or binat rule has translated a packet, it is translated again here"
_IGNORED_SETTINGS = {
    "fingerprints": "`set fingerprints` has no effect: `os` is not supported",
    "fail-policy": "`set fail-policy` has no effect: a packet whose state cannot be made is dropped silently",
    "keepcounters": "`set keepcounters` has no effect",
    "limit eth-anchors": "`set limit eth-anchors` has no effect",
    "timeout sctp": "SCTP timeouts have no effect: SCTP uses those of `other`",
}


def unsupported(ruleset: RuleSet, network: Network) -> list[Diagnostic]:
    """Errors for what cannot be enforced, then warnings, each once, for what has no effect.

    The warnings that parsing gave are in `RuleSet.warnings`, and are not repeated.
    """
    rules = [rule for each in ruleset.walk() for rule in each.all_rules()]
    errors = [Diagnostic(rule.position, cause) for rule in rules for cause in _refusals(rule)]
    if ruleset.dialect is Dialect.CLASSIC:
        blind = (rule for rule in rules if rule.protocol == AH and rule.action is Action.BLOCK)
        errors += [Diagnostic(rule.position, _AH_IS_SEEN_THROUGH) for rule in blind]
    errors += host_refusals(rules, network)
    errors += _bridge_refusals(rules, network) if network.bridges else ()
    errors += _table_limit(ruleset)
    warnings: dict[str, Diagnostic] = {}
    for position, cause in (*_no_effect(ruleset, rules), *_missing(ruleset, rules, network)):
        warnings.setdefault(cause, Diagnostic(position, cause, warning=True))
    return [*dict.fromkeys(errors), *warnings.values(), *_unknown_interfaces(ruleset, rules, network)]


def _refusals(rule: Rule) -> Iterator[str]:
    if rule.os is not None:
        yield "`os` is not supported: the switch does not fingerprint operating systems"
    if rule.af_to:
        yield from _af_to_refusals(rule)
    if rule.rtable and rule.action not in (Action.PASS, Action.BLOCK, Action.MATCH):
        yield f"`rtable` is not supported on `{rule.action.value}` rules: put it on a pass or match rule"
    if rule.rdomain or rule.rdomain_negated:
        yield "`rdomain` is not supported: every interface is in routing domain 0"
    if rule.prio is not None:
        yield "matching on `prio` is not supported: packets carry no queueing priority"
    if isinstance(rule.src.address, RouteLabel) or isinstance(rule.dst.address, RouteLabel):
        yield "`route` labels are not supported: routes in net.toml have none"
    if rule.route and rule.route.kind is RouteKind.FASTROUTE:
        yield "`fastroute` is not supported: a packet takes one ordinary path"
    if copies(rule) and copy_target(rule) is None:
        yield "`dup-to` takes one address, not a pool: a state does not remember a choice for its copies"
    if rule.divert and rule.divert.kind is not DivertKind.TO:
        yield f"`{rule.divert.kind.value}` is not supported: the switch has no divert sockets"
    if rule.state and rule.state.allow_related:
        yield "`allow-related` is not supported: SCTP associations are not tracked"
    for name, _ in rule.extras:
        if name in ("map-e-portset", "max-pkt-size"):
            yield f"`{name}` is not supported"
    for pool in pools_of(rule):
        if pool.endpoint_independent and pool is not rule.nat:
            yield "`endpoint-independent` is only for a new source"
        if pool.ports_reversed and pool is rule.rdr:
            yield "the new ports must run from low to high"
        if isinstance(pool.addresses[0].address, AddressRange | RouteLabel):
            yield "a range or a route label is not supported as a pool; use a network or a list"


def _af_to_refusals(rule: Rule) -> Iterator[str]:
    if rule.direction is not Direction.IN:
        yield "`af-to` is only for inbound rules, since it comes before the route"
    if rule.route or rule.divert:
        yield "`af-to` can't stand beside a route or `divert-to`"
    if rule.state and rule.state.kind is StateKind.SYNPROXY:
        yield "`af-to` can't stand beside `synproxy state`"
    if rule.nat and rule.nat.type is PoolType.BITMASK:
        yield "`af-to` can't keep bits of the source: `bitmask` needs two addresses of one family"
    if families.destination(rule) is None:
        lengths = ", ".join(f"/{length}" for length in families.PREFIX_LENGTHS)
        yield f"`af-to` needs an IPv6 prefix for the destination, of {lengths} or longer"


def _bridge_refusals(rules: list[Rule], network: Network) -> Iterator[Diagnostic]:
    """FreeBSD filters a frame on a bridge and again on its member. Here one pass could undo the other."""
    named = {rule.interface.name: rule for rule in rules if rule.interface and not rule.ether}
    for bridge in (each for each in network.interfaces if each.members and each.name in named):
        member = next((named[name] for name in bridge.members or () if name in named), None)
        passing = (rule for rule in rules if rule.action is Action.PASS and not rule.ether)
        whole = next((rule for rule in passing if rule.interface == InterfaceMatch(bridge.name)), None)
        if member and whole:
            cause = f"`on {bridge.name}` stands for its members, so it would overrule {member.position}"
            yield Diagnostic(whole.position, cause, "name the members, or give them a group")


def _missing(ruleset: RuleSet, rules: list[Rule], network: Network) -> Iterator[tuple[Position, str]]:
    for setting in (each for each in ruleset.options.settings if each.name == "skip"):
        for bridge in filter(None, map(network.interface, setting.value.split())):
            if bridge.members is not None:
                yield (
                    setting.position,
                    f"the members of {bridge.name} are filtered unless they are skipped too",
                )
    members = sum(1 << each.id for own in network.bridges.values() if len(own) > 1 for each in own)
    for rule in rules:
        proxies = members and rule.state and rule.state.kind is StateKind.SYNPROXY
        if proxies and interface_mask(network, rule.interface) & members:
            yield rule.position, "as in pf, `synproxy state` lets no connection across a bridge"
        if copies(rule) and copy_target(rule) and not any(copy_hop(network, rule, each) for each in Family):
            yield rule.position, "`dup-to` makes no copies while its target has no route, or is the firewall"
        if rule.rtable and rule.direction is Direction.OUT:
            yield rule.position, "`rtable` has no effect outbound: the route is chosen by then"
        elif rule.rtable and rule.rtable not in network.rtables:
            yield (
                rule.position,
                f"{network.source} has no routing table {rule.rtable}, so these packets have no route",
            )


def _no_effect(ruleset: RuleSet, rules: list[Rule]) -> Iterator[tuple[Position, str]]:
    for setting in ruleset.options.settings:
        if cause := _IGNORED_SETTINGS.get(setting.name.partition(".")[0]):
            yield setting.position, cause
    if not ruleset.path:
        yield from misdirected(
            ruleset.queues, ((rule.position, name) for rule in rules for name in rule.queues)
        )
    listed = any(pools_of(rule) for rule in rules if rule.action not in FILTERING)
    for rule in rules:
        if listed and rule.action in FILTERING and (rule.nat or rule.rdr):
            yield rule.position, _TRANSLATED_TWICE
        if rule.extras and any(name.startswith("dn") for name, _ in rule.extras):
            yield rule.position, _NOT_SHAPED
        if rule.extras and any(name == "ridentifier" for name, _ in rule.extras):
            yield rule.position, "`ridentifier` is printed, but not logged"
        if rule.delay:
            yield rule.position, "`set delay` has no effect: packets are not held back"
        if rule.state and rule.state.pflow:
            yield rule.position, "`pflow` has no effect: flows are not exported"
        if rule.log and rule.log.user:
            yield rule.position, "`log (user)` logs no user: the switch cannot see who owns a socket"
        if rule.log and rule.log.interface != "pflog0":
            yield (
                rule.position,
                f"there is one log file and stream: only the device {rule.log.interface} is apart",
            )
        if rule.scrub and rule.scrub.fragment in ("crop", "drop-ovl"):
            yield (
                rule.position,
                f"`fragment {rule.scrub.fragment}` acts as `fragment reassemble`, as in FreeBSD",
            )


def _unknown_interfaces(ruleset: RuleSet, rules: list[Rule], network: Network) -> Iterator[Diagnostic]:
    """pf takes a name that does not exist yet, but here it is more often a mistake."""
    first: dict[str, Position] = {}
    for setting in ruleset.options.settings:
        if setting.name == "skip":
            first |= dict.fromkeys(setting.value.split(), setting.position)
    for rule in rules:
        for each in (rule.interface, rule.received_on, rule.src.address, rule.dst.address):
            if isinstance(each, _NAMING):
                first.setdefault(each.name, rule.position)
        for pool in pools_of(rule):
            names = [item.interface for item in pool.addresses if item.interface]
            names += [item.address.name for item in pool.addresses if isinstance(item.address, Dynamic)]
            for name in names:
                first.setdefault(name, rule.position)
    known = [*(interface.name for interface in network.interfaces), *network.groups]
    unknown = [name for name in first if name != "any" and not network.knows(name)]
    for name in unknown[: limits.ERRORS]:
        cause = f"`{name}` is not an interface or group in {network.source}, "
        cause += "so no packet or address belongs to it"
        yield Diagnostic(first[name], cause, did_you_mean(name, known), warning=True)


def _table_limit(ruleset: RuleSet) -> Iterator[Diagnostic]:
    total, most = 0, ruleset.options.limits["table-entries"]
    for table in (table for each in ruleset.walk() for table in each.tables):
        total += len(table.entries or ())
        if total > most:
            cause = f"with <{table.name}>, the tables hold more than {most:,} entries"
            yield Diagnostic(table.position, cause, "raise `set limit table-entries`")
            return
