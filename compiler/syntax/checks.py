"""Combinations of parameters that pfctl refuses in one expanded rule."""

from collections.abc import Iterator

from p4pf.compiler.addresses import Family, Operator, Prefix
from p4pf.compiler.protocols import ICMP, ICMP6, SCTP, TCP, UDP
from p4pf.compiler.rules import Action, ReturnKind, Rule, State, StateKind

Fault = tuple[str, str]
"""The part of the rule to point at, and the cause."""

_TRANSLATION = frozenset(action for action in Action if "nat" in action.value or "rdr" in action.value)
_REDIRECTION = frozenset([Action.RDR, Action.NO_RDR, Action.RDR_ANCHOR])
_NEEDS_PORTS = "needs `proto tcp` or `proto udp`"


def faults(rule: Rule, modern: bool) -> Iterator[Fault]:
    for address in (rule.src.address, rule.dst.address):
        if isinstance(address, Prefix) and address.length > address.family.bits:
            yield "", f"/{address.length} is too long for an IPv4 address"
    if rule.protocol == SCTP and (rule.src.port or rule.dst.port):
        yield "port", f"SCTP's ports are not supported: a port {_NEEDS_PORTS}"
    if rule.action in _TRANSLATION:
        if rule.action in _REDIRECTION:
            yield from _redirection(rule)
        return
    yield from _protocol(rule, modern)
    if rule.allow_opts and rule.action not in (Action.PASS, Action.ANCHOR):
        yield "allow_opts", "`allow-opts` is only for pass rules"
    if rule.once and rule.action not in (Action.PASS, Action.BLOCK):
        yield "once", "`once` is only for pass and block rules"
    if (rule.divert or rule.route or rule.af_to) and rule.action is Action.MATCH:
        yield "", "a match rule cannot divert, route or change the address family"
    if rule.state:
        yield from _state(rule, rule.state)
    if rule.nat or rule.rdr:
        yield from _translating(rule)
    if modern and (rule.route or rule.scrub):
        yield from _modern(rule)


def _protocol(rule: Rule, modern: bool) -> Iterator[Fault]:
    protocol, has_port = rule.protocol, rule.src.port or rule.dst.port
    if protocol not in (TCP, UDP):
        if has_port:
            yield "port", f"a port {_NEEDS_PORTS}"
        if modern and (rule.user or rule.group):
            yield "", f"`{'user' if rule.user else 'group'}` {_NEEDS_PORTS}"
    if protocol != TCP:
        if modern and rule.os is not None:
            yield "os", "`os` needs `proto tcp`"
        if rule.block_return and rule.block_return.kind is ReturnKind.RST:
            yield "block_return", "`return-rst` needs `proto tcp`"
    if rule.icmp_type is not None and rule.family is None:
        yield "icmp", "an ICMP type needs `inet` or `inet6`"
    if protocol == ICMP and rule.family is Family.INET6:
        yield "proto", "`proto icmp` is for IPv4, and this rule is for IPv6; use `proto icmp6`"
    if protocol == ICMP6 and rule.family is Family.INET:
        yield "proto", "`proto icmp6` is for IPv6, and this rule is for IPv4; use `proto icmp`"
    if rule.fragment and (has_port or rule.flags or rule.icmp_type is not None):
        yield "fragment", "a fragment has no ports, flags or ICMP type to match"


def _state(rule: Rule, state: State) -> Iterator[Fault]:
    if rule.action is not Action.PASS:
        yield "state", "only a pass rule can keep state"
    if state.overload and not (state.max_src_conn or state.max_src_conn_rate):
        yield "state", "`overload` needs `max-src-conn` or `max-src-conn-rate`"
    if state.sloppy and state.kind is not StateKind.KEEP:
        yield "state", f"`sloppy` cannot go with `{state.kind.value} state`"


def _translating(rule: Rule) -> Iterator[Fault]:
    part = "nat" if rule.nat else "rdr"
    if rule.action is not Action.MATCH and not rule.state:
        yield part, "translation needs a match rule, or a pass rule that keeps state"
    if rule.direction is None:
        yield part, f"`{part}-to` needs a direction, `in` or `out`"
    if rule.af_to and rule.af_to is rule.family:
        yield "nat", "`af-to` must name the other address family"


def _modern(rule: Rule) -> Iterator[Fault]:
    if rule.route and not rule.state:
        yield "route", f"`{rule.route.kind.value}` needs a pass rule that keeps state"
    if rule.scrub and rule.family is Family.INET6 and (rule.scrub.no_df or rule.scrub.random_id):
        yield "scrub", "`no-df` and `random-id` are only for IPv4"


def _redirection(rule: Rule) -> Iterator[Fault]:
    if rule.protocol not in (TCP, UDP) and (rule.src.port or rule.dst.port or (rule.rdr and rule.rdr.ports)):
        yield "port", f"a port {_NEEDS_PORTS}"
    if rule.dst.port and rule.dst.port.operator not in (Operator.EQ, Operator.RANGE):
        yield "port", "an rdr rule takes one destination port or a range with `:`"
