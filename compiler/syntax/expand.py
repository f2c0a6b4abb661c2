"""From a draft to one rule for each combination of its lists, in pfctl's order."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from p4pf.compiler import names
from p4pf.compiler.addresses import (
    ANYWHERE,
    LOCALHOST,
    Address,
    AddressRange,
    Dynamic,
    Endpoint,
    Family,
    Operator,
    PortMatch,
    Prefix,
    RouteLabel,
    Special,
)
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.printing.addresses import format_address
from p4pf.compiler.protocols import ICMP, ICMP6, TCP
from p4pf.compiler.rules import (
    FILTERING,
    Action,
    Direction,
    DivertKind,
    IdMatch,
    InterfaceMatch,
    Pool,
    PoolAddress,
    PoolType,
    Route,
    Rule,
    StateKind,
)
from p4pf.compiler.syntax import checks, pools
from p4pf.compiler.syntax.context import EXPANSIONS
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import LONGEST_LABEL, Draft
from p4pf.compiler.syntax.hosts import Host

_ANY_HOST = (Host(),)
_UNSET = (None,)


_Choice = tuple[
    InterfaceMatch | tuple[int, bool] | None,
    int | None,
    tuple[Family, int, int | None] | None,
    Host,
    PortMatch | None,
    str | None,
    Host,
    PortMatch | None,
    IdMatch | None,
    IdMatch | None,
]
"""One item from each list, in the order of `_choices`."""

# Modern pfctl varies both addresses more slowly than either port.
_TO_MODERN = itemgetter(0, 1, 2, 3, 6, 4, 7, 5, 8, 9)
_FROM_MODERN = itemgetter(0, 1, 2, 3, 5, 7, 4, 6, 8, 9)
_BINATS = (Action.BINAT, Action.NO_BINAT)


def expand(src: Cursor, draft: Draft) -> None:
    """Add the draft's rules to the current scope."""
    context, position = src.context, src.position(0, src.index - 1)
    scope, before = context.scope, context.scope.count
    family = _family(src, draft) if draft.targets else draft.family
    built: dict[object, Pool] = {}
    for choice in _choices(src, draft, position):
        rule = _rule(src, draft, position, choice, family, built)
        if rule is None:
            continue
        for each in _written_out(src, draft, rule) if draft.binat or rule.divert else (rule,):
            for part, cause in checks.faults(each, src.modern):
                raise src.rule_error(cause, draft.words.get(part))
            if each.label or each.tag or each.tagged:
                each = _fill_labels(src, draft, each, rule, scope.count)
            scope.extend((each,))
    if scope.count == before:
        cause = "the rule can match nothing: its addresses differ in family, or belong to another interface"
        raise src.rule_error(cause)


def _family(src: Cursor, draft: Draft) -> Family | None:
    family = draft.family
    if af_to := draft.fields.get("af_to"):
        return family or (Family.INET if af_to is Family.INET6 else Family.INET6)
    for role in ("rdr", "nat", "route"):
        if role in draft.targets:
            family = pools.family_of(src, draft.targets[role], family, filtering=draft.action in FILTERING)
    return family


def _choices(src: Cursor, draft: Draft, position: Position) -> Iterator[_Choice]:
    lists: list[Sequence[Any]] = [
        draft.interfaces or _UNSET,
        draft.protocols or _UNSET,
        draft.icmp or _UNSET,
        draft.src_hosts or _ANY_HOST,
        draft.src_ports or _UNSET,
        draft.systems or _UNSET,
        draft.dst_hosts or _ANY_HOST,
        draft.dst_ports or _UNSET,
        draft.users or _UNSET,
        draft.groups or _UNSET,
    ]
    count = math.prod(map(len, lists)) * (2 if draft.binat else 1)
    if (divert := draft.fields.get("divert")) and not (divert.address or draft.family):
        count *= 2
    src.context.spend(EXPANSIONS, count, position)
    if count == 1 or not src.modern:
        return itertools.product(*lists)
    return map(_FROM_MODERN, itertools.product(*_TO_MODERN(lists)))


def _rule(
    src: Cursor,
    draft: Draft,
    position: Position,
    choice: _Choice,
    family: Family | None,
    built: dict[object, Pool],
) -> Rule | None:
    """None for a combination that no packet could match."""
    interface, protocol, icmp, source, src_port, system, target, dst_port, user, group = choice
    family = family or source.family or target.family
    if source.family not in (None, family) or target.family not in (None, family):
        return None
    fields = draft.fields.copy()
    if isinstance(interface, tuple):
        (fields["rdomain"], fields["rdomain_negated"]), interface = interface, None
    for scope in (source.scope, target.scope):
        if scope:
            interface, fields["rdomain"] = interface or InterfaceMatch(scope), fields.get("rdomain") or None
            if interface.name != scope:
                return None
    if not src.modern:
        src_port, dst_port = _named(src, src_port, protocol), _named(src, dst_port, protocol)
    start, end = _endpoint(source, src_port, family), _endpoint(target, dst_port, family)
    if draft.action in _BINATS and family and start == ANYWHERE:
        # Inbound, it is the pool.
        start = Endpoint(Prefix(family, 0, 0))
    if system is not None or user or group:
        fields["os"], fields["user"], fields["group"] = system, user, group
    if icmp:
        of, fields["icmp_type"], fields["icmp_code"] = icmp
        if protocol != (ICMP if of is Family.INET else ICMP6):
            name = "icmp" if of is Family.INET else "icmp6"
            raise src.rule_error(f"`{name}-type` needs `proto {name}`", draft.words["icmp"])
    if protocol not in (None, TCP):
        fields["flags"] = None
        if (state := fields.get("state")) and state.kind is not StateKind.KEEP:
            fields["state"] = replace(state, kind=StateKind.KEEP)
    if draft.targets:
        _add_pools(src, draft, fields, fields.get("af_to") or family, end.port, built)
    # By place, because Python finds a keyword by a search through all the parameters.
    direction, quick = fields.pop("direction", None), fields.pop("quick", False)
    return Rule(draft.action, position, direction, quick, interface, family, protocol, start, end, **fields)


def _named(src: Cursor, port: PortMatch | None, protocol: int | None) -> PortMatch | None:
    if port is None or port.operator not in (Operator.EQ, Operator.NE):
        return port
    return PortMatch(port.operator, port.low, name=src.context.names.service_name(port.low, protocol))


def _endpoint(host: Host, port: PortMatch | None, family: Family | None) -> Endpoint:
    address = host.address
    if not isinstance(address, Prefix):
        address = pools.fit(address, family)
    elif address.length == 0:
        address = Special.ANY
    if port is None and address is ANYWHERE.address and not host.negated:
        return ANYWHERE
    return Endpoint(address, host.negated, port)


def _add_pools(
    src: Cursor,
    draft: Draft,
    fields: dict[str, Any],
    family: Family | None,
    dst_port: PortMatch | None,
    built: dict[object, Pool],
) -> None:
    for role in ("rdr", "nat", "route"):
        if target := draft.targets.get(role):
            port = dst_port if target.star else None
            if (role, family, port) not in built:
                built[role, family, port] = pools.build(src, target, family, port)
            pool = pools.name_table(src, built[role, family, port])
            fields[role] = Route(draft.route_kind, pool) if draft.route_kind and role == "route" else pool


def _written_out(src: Cursor, draft: Draft, rule: Rule) -> Iterator[Rule]:
    """The rules that `binat-to` and FreeBSD's `divert-to PORT` stand for."""
    for each in _binat_pair(src, draft, rule) if draft.binat else (rule,):
        if not each.divert or each.divert.address or each.divert.kind is not DivertKind.TO:
            yield each
            continue
        only = each.family or {ICMP: Family.INET, ICMP6: Family.INET6}.get(each.protocol or 0)
        for family in [only] if only else Family:
            address = Prefix(family, LOCALHOST[family], family.bits)
            yield replace(each, family=family, divert=replace(each.divert, address=address))


def _binat_pair(src: Cursor, draft: Draft, rule: Rule) -> tuple[Rule, Rule]:
    """`binat-to` is a nat-to rule outbound and its mirror image, an rdr-to rule, inbound."""
    assert rule.nat
    inside, outside = rule.src.address, rule.nat.addresses[0].address
    single = all(
        isinstance(each, Prefix | Dynamic) and not pools.is_multiple(src, each) for each in (inside, outside)
    )
    if outside is None or not single or len(rule.nat.addresses) > 1:
        cause = "`binat-to` needs one address or network as its source, and one as its target"
        raise src.rule_error(cause, draft.words["nat"], "an interface in parentheses needs :0")
    if rule.direction or rule.rdr:
        raise src.rule_error("`binat-to` takes no direction and no `rdr-to`", draft.words["nat"])
    pool = rule.nat
    # pf.conf(5): a network maps onto a network of its size, host for host.
    if pool.type is None and _network_length(inside) and _network_length(inside) == _network_length(outside):
        pool = replace(pool, type=PoolType.BITMASK, maps_prefix=True)
    back = replace(pool, addresses=(PoolAddress(inside),), static_port=False)
    dst = _endpoint(Host(outside), rule.src.port, rule.family)
    inbound = replace(rule, direction=Direction.IN, src=rule.dst, dst=dst, nat=None, rdr=back)
    return replace(rule, direction=Direction.OUT, nat=pool), inbound


def _network_length(address: Address) -> int | None:
    if isinstance(address, Prefix) and address.length < address.family.bits:
        return address.length
    return address.length if isinstance(address, Dynamic) else None


def _fill_labels(src: Cursor, draft: Draft, rule: Rule, written: Rule, number: int) -> Rule:
    """Replace `$if`, `$srcaddr` and the like in the label and the tags, from the rule as `written`."""
    tagged = rule.tagged.name if rule.tagged else None
    if "$" not in f"{rule.label}{rule.tag}{tagged}":
        return rule
    macros = {
        "$if": written.interface.name if written.interface else "any",
        "$srcaddr": _label_address(written.src),
        "$dstaddr": _label_address(written.dst),
        "$srcport": _label_port(written.src.port),
        "$dstport": _label_port(written.dst.port),
        "$proto": names.protocol_name(written.protocol or 0),
        "$nr": str(number),
    }

    def fill(text: str | None) -> str | None:
        for name, value in macros.items():
            if name == "$nr" and text and name in text:
                src.context.numbered = True
            text = text and text.replace(name, value)
        if text and len(text) > LONGEST_LABEL:
            cause = f"`{text}` is longer than the {LONGEST_LABEL} characters of a label or tag"
            raise src.rule_error(cause, draft.words.get("label"))
        return text or None

    tagged = fill(tagged)
    match = replace(rule.tagged, name=tagged) if rule.tagged and tagged else None
    return replace(rule, label=fill(rule.label), tag=fill(rule.tag), tagged=match)


def _label_address(endpoint: Endpoint) -> str:
    address = endpoint.address
    if isinstance(address, Dynamic):
        address = Dynamic(address.name)
    text = "?" if isinstance(address, AddressRange | RouteLabel) else format_address(address)
    return f"! {text}" if endpoint.negated else text


def _label_port(port: PortMatch | None) -> str:
    # pfctl writes nothing for a range with `:`.
    if port is None or port.operator is Operator.RANGE:
        return ""
    if port.high is not None:
        return f"{port.low}{port.operator.value}{port.high}"
    return str(port.low) if port.operator is Operator.EQ else f"{port.operator.value}{port.low}"
