"""Filter rules: pass, block, match, the head of an anchor rule, and antispoof."""

from dataclasses import replace

from p4pf.compiler.addresses import Dynamic, Family
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import (
    Action,
    BlockReturn,
    Direction,
    InterfaceMatch,
    ReturnKind,
    Route,
    RouteKind,
    StateKind,
    TcpFlags,
)
from p4pf.compiler.syntax import draft as parts
from p4pf.compiler.syntax import filter_options, pools, state, values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import Draft
from p4pf.compiler.syntax.expand import expand
from p4pf.compiler.syntax.hosts import Host, is_loopback

_ACTIONS = {each.value: each for each in Action}
_SYN_ONLY = TcpFlags(0x02, 0x12)
_HEAD_END = ("inet", "inet6", "proto", "from", "to", "all")


def filter_rule(src: Cursor) -> None:
    draft = Draft(_ACTIONS[src.advance()])
    if src.words[0] == "block":
        start = src.index
        draft.put(src, "block_return", _block_return(src), start)
    parts.direction(src, draft)
    parts.log_and_quick(src, draft)
    draft.interfaces = values.interfaces(src)
    _classic_route(src, draft)
    _body(src, draft)
    src.finish()
    src.enter("filter rules")
    _apply_defaults(src, draft)
    _check_direction(src, draft)
    expand(src, draft)


def anchor_rule(src: Cursor) -> Draft:
    """What follows the anchor's name, up to its body."""
    draft = Draft(Action.ANCHOR)
    parts.direction(src, draft)
    draft.fields["quick"] = src.accept("quick")
    draft.interfaces = values.interfaces(src)
    _body(src, draft)
    if draft.fields.get("state"):
        raise src.rule_error("an anchor rule cannot keep state", draft.words["state"])
    for part in ("nat", "rdr", "route", "divert"):
        if part in draft.words:
            raise src.rule_error("an anchor rule cannot translate, route or divert", draft.words[part])
    return draft


def _body(src: Cursor, draft: Draft) -> None:
    parts.family_and_protocol(src, draft)
    parts.from_to(src, draft)
    draft.settle_family()
    filter_options.read(src, draft)
    if draft.protocols and TCP not in draft.protocols:
        if draft.fields.get("flags"):
            raise src.rule_error("flags need `proto tcp`", draft.words["flags"])
        if draft.systems:
            raise src.rule_error("`os` needs `proto tcp`", draft.words["os"])


def _block_return(src: Cursor) -> BlockReturn | None:
    if src.accept("drop"):
        return None
    if src.accept("return-rst"):
        if not src.accept("("):
            return BlockReturn(ReturnKind.RST)
        src.expect("ttl")
        ttl = src.number("the ttl", 255)
        src.expect(")")
        return BlockReturn(ReturnKind.RST, ttl or None)
    if src.word in ("return-icmp", "return-icmp6"):
        return _return_icmp(src)
    returns = src.accept("return") or src.context.policies.get("block-policy") == "return"
    return BlockReturn(ReturnKind.RETURN) if returns else None


def _return_icmp(src: Cursor) -> BlockReturn:
    reply, only6 = BlockReturn(ReturnKind.ICMP), src.advance() == "return-icmp6"
    if not src.accept("("):
        return reply
    if not only6:
        reply = replace(reply, icmp_code=values.icmp_code(src, Family.INET, 3))
    if only6 or src.accept(",") or src.word != ")":
        reply = replace(reply, icmp6_code=values.icmp_code(src, Family.INET6, 1))
    src.expect(")")
    return reply


def _classic_route(src: Cursor, draft: Draft) -> None:
    """The classic dialect has the route before the addresses; the modern one among the options."""
    start = src.index
    if src.word == "fastroute":
        src.classic_only("`fastroute`")
        src.advance()
        draft.put(src, "route", Route(RouteKind.FASTROUTE, None), start)
    elif src.word in ("route-to", "reply-to", "dup-to"):
        if src.modern and not any(word in _HEAD_END for word in src.words[start:]):
            return
        src.classic_only(f"`{src.word}` before the addresses")
        draft.route_kind = RouteKind(src.advance())
        draft.targets["route"] = pools.target(src, "route")
        draft.mark(src, "route", start)


def _apply_defaults(src: Cursor, draft: Draft) -> None:
    if draft.action is not Action.PASS:
        return
    if "state" not in draft.words:
        draft.fields["state"] = state.build(src, StateKind.KEEP, src.context.state_defaults or {})
    if draft.fields["state"] and "flags" not in draft.words and "fragment" not in draft.words:
        draft.fields["flags"] = _SYN_ONLY


def _check_direction(src: Cursor, draft: Draft) -> None:
    direction, kept = draft.fields.get("direction"), draft.fields.get("state")
    if "route" in draft.words and not direction and not (src.modern and draft.route_kind is RouteKind.DUP_TO):
        raise src.rule_error("a rule with a route needs a direction, `in` or `out`", draft.words["route"])
    if "af_to" in draft.fields and (direction is not Direction.IN or "route" in draft.words):
        raise src.rule_error("`af-to` needs an inbound rule without a route", draft.words["nat"])
    if src.modern and kept and kept.kind is StateKind.SYNPROXY and direction is not Direction.IN:
        src.context.warn(src.position(*draft.words["state"]), "synproxy acts only on inbound connections")


def antispoof(src: Cursor) -> None:
    src.advance()
    shared = Draft(Action.BLOCK, {"direction": Direction.IN})
    parts.log_and_quick(src, shared)
    src.expect("for")
    protected = src.one_or_list(_protected)
    family = values.family(src)
    filter_options.read(src, shared, only=("label", "rtable", "ridentifier"))
    src.finish()
    src.enter("filter rules")
    hosts = src.context.hosts
    for name, dynamic in protected:
        interface = hosts.network and hosts.network.interface(name)
        # Its networks may not arrive by another interface, nor its own addresses by any.
        for modifiers in (("network",), ()):
            if not modifiers and interface and is_loopback(interface):
                continue
            found = (
                [Host(Dynamic(name, modifiers))]
                if dynamic or hosts.follows
                else hosts.interface_addresses(name, modifiers, None)
            )
            found = [host for host in found if family is None or host.family in (None, family)]
            if found:
                # The first rule has the other interfaces, where a link-local address may be a neighbor's too.
                others = (
                    [InterfaceMatch(name, bool(modifiers))]
                    if modifiers or (hosts.follows and not dynamic)
                    else []
                )
                expand(src, replace(shared, family=family, interfaces=[*others], src_hosts=found))
            elif modifiers:
                src.context.warn(
                    src.position(0), f"antispoof does nothing for `{name}`, which has no address"
                )


def _protected(src: Cursor) -> tuple[str, bool]:
    dynamic = src.accept("(")
    name = src.interface_name()
    src.note_interface(name, "dynamic" if dynamic else "address", ("network",))
    if dynamic:
        src.expect(")")
    return name, dynamic
