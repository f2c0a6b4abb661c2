"""A state as p4pfctl lists it."""

from __future__ import annotations

import functools

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.evaluator import Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.effects import steers
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import RouteKind, Rule
from p4pf.controller.state.record import facing, peers, scale
from p4pf.controller.state.session import Session
from p4pf.controller.state.sources import tracks_sources
from p4pf.controller.state.view import State, state_id
from p4pf.p4src.generated.layout import Flag, Onward, Peer, PeerPhase, Policy, Record, SessionFlag

_DATAGRAM_PHASES = ("NO_TRAFFIC", "SINGLE", "MULTIPLE")
_PROXY = SessionFlag.PROXY.value
_TRANSLATES = Policy(Flag.TRANSLATES).pack()
_PHASE = Peer(phase=PeerPhase(1)).pack()


@functools.lru_cache(maxsize=4096)
def _address(family: int, address: int) -> str:
    return format_ip(Family(family), address)


def _host(family: int, address: int, port: int) -> str:
    text = _address(family, address)
    return text if not port else f"{text}:{port}" if family == 4 else f"{text}[{port}]"


@functools.cache
def _protocol(number: int) -> str:
    return names.protocol_name(number) or str(number)


@functools.cache
def _phase(proto: int, proxied: int, phase: int) -> str:
    if proto == TCP:
        return "PROXY" if proxied else PeerPhase(phase).name
    return "0" if proto in (1, 58) else _DATAGRAM_PHASES[phase]


@functools.lru_cache(maxsize=4096)
def _place(policy: Policy) -> tuple[bool, bool]:
    return Flag.BOUND in policy.flags, Flag.REVERSED in policy.flags


def _interface(config: Configuration, iface: int) -> str:
    interface = config.network.by_id(iface)
    return "self" if interface is None else interface.name


def headline(state: State, config: Configuration) -> str:
    """pfctl's line. The end on the firewall's side of the interface comes first."""
    _, record, (policy, far, before, after), _ = state
    family, proto = before[:2]
    src, dst = _host(after.family, after.src, after.sport), _host(after.family, after.dst, after.dport)
    if before[2:4] != after[2:4]:
        src = f"{src} ({_host(family, before.src, before.sport)})"
    if before[4:6] != after[4:6]:
        dst = f"{dst} ({_host(family, before.dst, before.dport)})"
    bound, turned = _place(policy)
    proxied = record.flags & _PROXY
    first, second = (record.initiator, record.responder) if far else (record.responder, record.initiator)
    phases = (
        f"{_phase(proto, proxied, first // _PHASE & 255)}:{_phase(proto, proxied, second // _PHASE & 255)}"
    )
    ends = f"{dst} <- {src}" if far == turned and family == after.family else f"{src} -> {dst}"
    return f"{_interface(config, policy.iface) if bound else 'all'} {_protocol(proto)} {ends}       {phases}"


def _peer(proto: int, proxied: int, peer: Peer, offset: int) -> dict[str, object]:
    return {
        "phase": _phase(proto, proxied, peer.phase),
        "packets": peer.packets,
        "bytes": peer.octets,
        "seqlo": peer.seqlo,
        "seqhi": peer.seqhi,
        "offset": offset,  # added to its sequence numbers
        "wscale": scale(peer),
    }


def _caller(config: Configuration, ref: RuleRef) -> int | None:
    """The number of the main rule set's first rule that leads to a rule's anchor."""
    calls = config.main.calls if ref.path else ()
    leading = (
        own
        for own, call in calls
        if own.list is ref.list and f"{ref.path}/".startswith(f"{call.path}/".lstrip("/"))
    )
    return next((own.number for own in leading), None)


def labels_of(rule: Rule) -> list[str]:
    """A classic rule may have several."""
    more = [text[1:-1].replace("\\" + text[0], text[0]) for name, text in rule.extras if name == "label"]
    return [rule.label, *more] if rule.label else []


def gateways(record: Record, config: Configuration) -> dict[str, int]:
    """Where `route-to` and `reply-to` send a session's packets, by those two names."""
    found: dict[str, int] = {}
    if not (record.near | record.far) & _TRANSLATES:
        return found
    session = Session.found(0, record)
    for side in session.sides():
        ref = config.registry.rule(side.policy.rule)
        if ref and (route := ref.rule.route) and steers(ref.rule) and Flag.TRANSLATES in side.policy.flags:
            leg = session.leg(reverse=side.reversed != (route.kind is RouteKind.REPLY_TO))
            found[route.kind.value] = leg.route().address
    return found


def describe(state: State, config: Configuration, now: int) -> dict[str, object]:
    """`src` sent the packet that created it. For ICMP queries the ports are the id and the type."""
    policy, _, before, after = side = state.side
    record, ref = facing(state.record, side.reversed), config.registry.rule(policy.rule)
    family, proto, proxied = before.family, before.proto, record.flags & _PROXY
    ends = {"src": before[2:4], "dst": before[4:6], "new_src": after[2:4], "new_dst": after[4:6]}
    src, dst = peers(record)
    return {
        "id": f"{state_id(state.slot, record, side):016x}",
        "text": headline(state, config),
        "direction": "in" if side.inbound else "out",
        "interface": _interface(config, policy.iface),
        "bound": Flag.BOUND in policy.flags,
        "family": "inet" if family == 4 else "inet6",
        "protocol": _protocol(proto),
        "protocol_number": proto,
        **{
            name: {
                "address": _address(after.family if name.startswith("new") else family, address),
                "port": port,
            }
            for name, (address, port) in ends.items()
        },
        "src_peer": _peer(proto, proxied, src, record.initiator_offset),
        "dst_peer": _peer(proto, proxied, dst, record.responder_offset),
        "age": round(max(0, now - record.created) / 1e6, 3),
        "expires_in": round(state.expires_in, 3),
        "rule": ref.number if ref and ref.number >= 0 and ref.list is RuleList.FILTER else None,
        "anchor": ref.path if ref else None,
        "anchor_rule": _caller(config, ref) if ref else None,
        "label": ref.rule.label if ref else None,
        "sloppy": Flag.SLOPPY in policy.flags,
        "details": {
            # Anything more for `p4pfctl -vss` to show, by name.
            **{kind: _address(family, hop) for kind, hop in gateways(state.record, config).items()},
            **(
                {"rtable": rtable}
                if (rtable := Onward.unpack(record.forward_onward).rtable) and side.inbound
                else {}
            ),
        },
        "source_tracked": ref is not None and tracks_sources(ref.rule.state),
    }
