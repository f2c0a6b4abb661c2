"""From a draft to one rule for each combination of its lists, in pfctl's order."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from p4pf.compiler import names
from p4pf.compiler.addresses import (
    ANYWHERE,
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
from p4pf.compiler.printing.addresses import format_address
from p4pf.compiler.protocols import ICMP, ICMP6, TCP
from p4pf.compiler.rules import (
    Direction,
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
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import LONGEST_LABEL, Draft
from p4pf.compiler.syntax.hosts import Host

_ANY_HOST = (Host(),)
_UNSET = (None,)


class _Choice(NamedTuple):
    """One item from each list."""

    interface: InterfaceMatch | tuple[int, bool] | None
    protocol: int | None
    icmp: tuple[Family, int, int | None] | None
    src: Host
    src_port: PortMatch | None
    os: str | None
    dst: Host
    dst_port: PortMatch | None
    user: IdMatch | None
    group: IdMatch | None


def expand(src: Cursor, draft: Draft) -> None:
    """Add the draft's rules to the current scope."""
    position = src.position(0, src.index - 1)
    scope, before = src.context.scope, src.context.scope.count
    family, built = _family(src, draft), dict[object, Pool]()
    for choice in _choices(src, draft):
        fields = _match_fields(src, draft, choice, family)
        if fields is None:
            continue
        if draft.targets:
            _add_pools(src, draft, fields, built)
        rule = Rule(draft.action, position, **fields)
        for each in _binat_pair(src, draft, rule) if draft.binat else (rule,):
            for part, cause in checks.faults(each, src.modern):
                raise src.rule_error(cause, draft.words.get(part))
            scope.add(_fill_labels(src, draft, each, rule, scope.count))
    if scope.count == before:
        cause = "the rule can match nothing: its addresses differ in family, or belong to another interface"
        raise src.rule_error(cause)


def _family(src: Cursor, draft: Draft) -> Family | None:
    family = draft.family
    if af_to := draft.fields.get("af_to"):
        return family or (Family.INET if af_to is Family.INET6 else Family.INET6)
    for role in ("rdr", "nat", "route"):
        if role in draft.targets:
            family = pools.family_of(src, draft.targets[role], family)
    return family


def _choices(src: Cursor, draft: Draft) -> Iterator[_Choice]:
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
    src.context.spend("rules after list expansion", count, src.position(0, src.index - 1))
    if not src.modern:
        return map(_Choice._make, itertools.product(*lists))
    # Modern pfctl varies both addresses more slowly than either port.
    lists[4:8] = lists[6], lists[4], lists[7], lists[5]
    return (_Choice._make((*c[:4], c[5], c[7], c[4], c[6], *c[8:])) for c in itertools.product(*lists))


def _match_fields(src: Cursor, draft: Draft, choice: _Choice, family: Family | None) -> dict[str, Any] | None:
    """The rule's fields, or None for a combination that no packet could match."""
    family = family or choice.src.family or choice.dst.family
    if choice.src.family not in (None, family) or choice.dst.family not in (None, family):
        return None
    fields = draft.fields.copy()
    fields["family"], fields["protocol"] = family, choice.protocol
    interface = choice.interface
    if isinstance(interface, tuple):
        (fields["rdomain"], fields["rdomain_negated"]), interface = interface, None
    for scope in (choice.src.scope, choice.dst.scope):
        if scope:
            interface = interface or InterfaceMatch(scope)
            if interface.name != scope:
                return None
    fields["interface"] = interface
    fields["src"] = _endpoint(choice.src, choice.src_port, family)
    fields["dst"] = _endpoint(choice.dst, choice.dst_port, family)
    fields["os"], fields["user"], fields["group"] = choice.os, choice.user, choice.group
    if choice.icmp:
        of, fields["icmp_type"], fields["icmp_code"] = choice.icmp
        if choice.protocol != (ICMP if of is Family.INET else ICMP6):
            name = "icmp" if of is Family.INET else "icmp6"
            raise src.rule_error(f"`{name}-type` needs `proto {name}`", draft.words["icmp"])
    if choice.protocol not in (None, TCP):
        fields["flags"] = None
        if (state := fields.get("state")) and state.kind is not StateKind.KEEP:
            fields["state"] = replace(state, kind=StateKind.KEEP)
    return fields


def _endpoint(host: Host, port: PortMatch | None, family: Family | None) -> Endpoint:
    address = pools.fit(host.address, family)
    if isinstance(address, Prefix) and address.length == 0:
        address = Special.ANY
    if address is Special.ANY and port is None and not host.negated:
        return ANYWHERE
    return Endpoint(address, host.negated, port)


def _add_pools(src: Cursor, draft: Draft, fields: dict[str, Any], built: dict[object, Pool]) -> None:
    family = fields.get("af_to") or fields["family"]
    for role in ("rdr", "nat", "route"):
        if target := draft.targets.get(role):
            port = fields["dst"].port if target.star else None
            if (role, family, port) not in built:
                built[role, family, port] = pools.build(src, target, family, port)
            pool = pools.name_table(src, built[role, family, port])
            fields[role] = Route(draft.route_kind, pool) if draft.route_kind and role == "route" else pool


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
